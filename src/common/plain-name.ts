/** Gives the property `viewCount` and the column `view_count` one spelling, to compare them. */
export const plainName = (name: string): string => name.replaceAll('_', '').toLowerCase();
