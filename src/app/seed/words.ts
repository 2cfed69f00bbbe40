/** Largest first, as earlier ones get more events. */
export const CITIES = [
  'São Paulo',
  'Rio de Janeiro',
  'Belo Horizonte',
  'Brasília',
  'Salvador',
  'Recife',
  'Fortaleza',
  'Curitiba',
  'Porto Alegre',
  'Florianópolis',
  'Belém',
  'Goiânia',
  'Manaus',
  'São Luís',
  'Maceió',
  'Vitória',
];

export const HOSTS = ['Coletivo', 'Casa', 'Clube', 'Estúdio', 'Ateliê', 'Rádio', 'Bloco', 'Teatro'];

export const NAMES = [
  'Maré',
  'Ipê',
  'Sabiá',
  'Aurora',
  'Caju',
  'Jangada',
  'Garoa',
  'Cerrado',
  'Pitanga',
  'Farol',
  'Mandacaru',
  'Tucano',
];

export const EVENT_KINDS = [
  'Roda de samba',
  'Noite de forró',
  'Festival de jazz',
  'Feira de vinil',
  'Cinema ao ar livre',
  'Sarau de poesia',
  'Oficina de cerâmica',
  'Encontro de choro',
  'Feira gastronômica',
  'Corrida noturna',
  'Mostra de teatro',
  'Baile de carnaval',
];

export const VENUES = [
  'no parque',
  'no centro histórico',
  'no mercado',
  'no terraço',
  'na praça',
  'no galpão',
  'na estação',
  'no jardim',
];

export const DETAILS = [
  'Doors open an hour early.',
  'All ages are welcome.',
  'Food stalls on site.',
  'Step-free access.',
  'It goes ahead, rain or shine.',
];

export const REMARKS = [
  'Who else is going this weekend?',
  'Still humming last night’s encore.',
  'Rehearsal done, see you all soon.',
  'The new line-up is out, and it is a good one.',
  'Came for the music, stayed for the food.',
  'A few tickets are left.',
  'Photos from yesterday are on their way.',
  'Best evening of the month so far.',
  'Looking for a ride across town.',
];

export const HASHTAGS = [
  'samba',
  'forró',
  'jazz',
  'carnaval',
  'cinema',
  'vinil',
  'teatro',
  'choro',
  'poesia',
  'comida',
  'corrida',
  'frevo',
];

export const ADVERTISEMENTS = [
  'Two tickets for the price of one, all this month. (A demo advertisement.)',
  'Learn to play the pandeiro in eight evenings. (A demo advertisement.)',
];
