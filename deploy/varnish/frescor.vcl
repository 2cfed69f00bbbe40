# Frescor's rules for Varnish 7. The including file declares the director `api` and the backend
# `assets`. Varnish needs the xkey module, and the replicas' CDN_TOKEN in its environment.

import std;
import xkey;

sub vcl_recv {
  if (req.method == "PURGE") {
    call purge_by_key;
  }
  if (req.url ~ "^/(avatars|thumbnails|videos|assets)/") {
    set req.backend_hint = assets;
    if (req.method != "GET" && req.method != "HEAD") {
      return (pass);
    }
    # These files are public. An origin that never learns who asks cannot fit one to its caller.
    unset req.http.Authorization;
    unset req.http.Cookie;
    return (hash);
  }

  set req.backend_hint = api.backend();
  # Signed-in callers share public answers too: Frescor marks any that read the caller as private.
  if (req.method == "GET" && req.url ~ "^/graphql/?\?") {
    return (hash);
  }
  return (pass);
}

sub purge_by_key {
  if (std.getenv("CDN_TOKEN") !~ "." || req.http.Authorization != "Bearer " + std.getenv("CDN_TOKEN")) {
    return (synth(403, "Expected the purge token"));
  }
  if (!req.http.xkey-purge) {
    return (synth(400, "Expected keys in xkey-purge"));
  }
  set req.http.xkey-purged = xkey.purge(req.http.xkey-purge);
  return (synth(200, "Purged"));
}

sub vcl_synth {
  if (req.method == "PURGE") {
    if (resp.status == 200) {
      set resp.http.xkey-purged = req.http.xkey-purged;
    }
    set resp.http.Content-Type = "text/plain";
    set resp.body = resp.reason;
    return (deliver);
  }
}

sub vcl_hit {
  # Past stale-while-revalidate, the rest of the grace is only for an origin that is down.
  if (obj.ttl + std.duration(obj.http.x-revalidate-within, 0s) < 0s && std.healthy(req.backend_hint)) {
    set req.grace = 0s;
    return (restart);
  }
}

sub vcl_backend_response {
  # Varnish would otherwise serve everything for ten seconds past its life.
  set beresp.grace = 0s;
  if (bereq.uncacheable) {
    return (deliver);
  }
  if (bereq.is_bgfetch && beresp.status >= 500) {
    return (abandon);
  }
  if (beresp.status != 200 || beresp.http.Set-Cookie || beresp.http.Cache-Control ~ "(?i)private|no-store") {
    call do_not_keep;
  }

  if (bereq.url ~ "^/graphql") {
    call keep_api_response;
  } else if (bereq.url ~ "^/avatars/[\w-]+/") {
    call keep_profile_image;
  } else if (bereq.url ~ "^/(thumbnails|videos)/|^/assets/[^?]+[.-][0-9a-f]{8,}\.(css|js)(\?|$)") {
    set beresp.ttl = 365d;
    set beresp.http.Cache-Control = "public, max-age=31536000, immutable";
  } else {
    call do_not_keep;
  }
  return (deliver);
}

# The marker stops callers from queueing for a response that none of them can share.
sub do_not_keep {
  set beresp.uncacheable = true;
  set beresp.ttl = 10s;
  return (deliver);
}

sub keep_api_response {
  if (beresp.http.Cache-Control !~ "s-maxage=[1-9]") {
    call do_not_keep;
  }
  if (beresp.http.Surrogate-Control ~ "stale-while-revalidate=") {
    set beresp.http.x-revalidate-within =
      regsub(beresp.http.Surrogate-Control, ".*stale-while-revalidate=(\d+).*", "\1s");
  }
  set beresp.grace =
    std.duration(regsub(beresp.http.Surrogate-Control, ".*stale-if-error=(\d+).*", "\1s"), 0s);
  if (beresp.grace < std.duration(beresp.http.x-revalidate-within, 0s)) {
    set beresp.grace = std.duration(beresp.http.x-revalidate-within, 0s);
  }
}

sub keep_profile_image {
  set beresp.ttl = 30d;
  # Ids are purged as tags spell them: in lower case, and numbers with no leading zeros.
  set beresp.http.xkey =
    std.tolower(regsub(bereq.url, "^/avatars/(?:0+(?=\d+/))?([\w-]+)/.*", "/avatars/ /avatars/\1/"));
  # Browsers cannot be purged, so they ask again each time.
  set beresp.http.Cache-Control = "public, no-cache";
}

sub vcl_deliver {
  if (obj.hits > 0) {
    set resp.http.X-Edge-Cache = "HIT";
  } else {
    set resp.http.X-Edge-Cache = "MISS";
  }
  # No purge reaches a shared cache that is further out.
  if (resp.http.xkey && resp.http.Cache-Control ~ "s-maxage") {
    set resp.http.Cache-Control = "public, no-cache";
  }
  unset resp.http.xkey;
  unset resp.http.Surrogate-Control;
  unset resp.http.x-revalidate-within;
}
