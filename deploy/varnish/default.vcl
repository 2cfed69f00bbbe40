# The backends of docker-compose.yml. Copy this file and name your own; the rules are in frescor.vcl.
vcl 4.1;

import directors;

# Not /readyz: a replica that has lost Postgres can still answer staleIfError fields.
probe alive {
  .url = "/healthz";
  .interval = 1s;
  .window = 3;
  .threshold = 2;
  .initial = 2;
}

backend api_1 { .host = "api:4000"; .probe = alive; }
backend api_2 { .host = "api2:4000"; .probe = alive; }

# Frescor hosts no media. Name the server that has yours.
backend assets none;

sub vcl_init {
  new api = directors.round_robin();
  api.add_backend(api_1);
  api.add_backend(api_2);
}

include "./frescor.vcl";
