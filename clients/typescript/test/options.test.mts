import assert from "node:assert/strict";
import { test } from "node:test";

import { settingsFrom } from "#internal/options.js";

test("an option beats its variable, and an empty variable is unset", () => {
  const env = { RUNVARS_ADDRESS: "", RUNVARS_TIMEOUT: "1m30s", RUNVARS_CALLER: "theirs", RUNVARS_TLS: "" };
  const { address, timeoutMs, caller, tls } = settingsFrom({ caller: "mine" }, env);
  assert.deepEqual([address, timeoutMs, caller, tls], ["127.0.0.1:7411", 90_000, "mine", false]);
});

test("a malformed option is refused by name", () => {
  const bad = {
    RUNVARS_ADDRESS: ["sidecar", "http://sidecar:7411", "sidecar:99999", "unix:"],
    RUNVARS_TIMEOUT: ["30", "0", "-1s", "soon", "30d"],
    RUNVARS_TLS: ["maybe"],
    RUNVARS_CLIENT_CERT_FILE: ["without-a-key.pem"],
  };
  for (const [name, values] of Object.entries(bad)) {
    for (const value of values) assert.throws(() => settingsFrom({}, { [name]: value }), new RegExp(name));
  }
});

test("a token goes in clear only to this machine", () => {
  for (const address of ["localhost:1", "127.0.0.2:1", "[::1]:1", "unix:/run/runvars.sock"]) {
    assert.equal(settingsFrom({ address, tokenFile: "token" }, {}).tls, false);
  }
  for (const address of ["sidecar.test:1", "127.0.0.1.test:1", "127.0.0.999:1", "localhost.test:1"]) {
    assert.throws(() => settingsFrom({ address, tokenFile: "token" }, {}), RangeError);
    assert.equal(settingsFrom({ address, tokenFile: "token", tlsCaFile: "ca.pem" }, {}).tls, true);
  }
});
