/** A property is taken to be the column of its name, as `viewCount` is `view_count`. */
export const plainName = (name: string): string => name.replaceAll('_', '').toLowerCase();
