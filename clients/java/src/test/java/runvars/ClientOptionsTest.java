package runvars;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import runvars.v1.ErrorReason;

class ClientOptionsTest {
  @Test
  void anEmptyVariableLeavesTheDefault() {
    Settings settings = new ClientOptions(Map.of("RUNVARS_ADDRESS", "", "RUNVARS_TLS_CA_FILE", "")).resolve();
    assertEquals("127.0.0.1:7411", settings.address().text());
    assertEquals(Duration.ofSeconds(30), settings.timeout());
    assertTrue(settings.caller().endsWith(":" + ProcessHandle.current().pid()));
    assertFalse(settings.tls());
  }

  @Test
  void anOptionWinsOverItsVariable() {
    ClientOptions options = new ClientOptions(Map.of("RUNVARS_TIMEOUT", "1m30.5s", "RUNVARS_CALLER", "variable"));
    Settings settings = options.caller("option").resolve();
    assertEquals(List.of(Duration.ofMillis(90_500), "option"), List.of(settings.timeout(), settings.caller()));
  }

  @Test
  void aBadVariableIsNamed() {
    Map.of(
        "RUNVARS_ADDRESS", List.of("sidecar", "http://sidecar:7411", "sidecar:0", "sidecar:70000", "unix:"),
        "RUNVARS_TIMEOUT", List.of("30", "0s", "-1s", "1s later", "999999999d"),
        "RUNVARS_TLS", List.of("maybe"),
        "RUNVARS_CLIENT_KEY_FILE", List.of("key-without-certificate.pem"))
        .forEach((name, values) -> values.forEach(value -> {
          ClientOptions options = new ClientOptions(Map.of(name, value));
          assertTrue(assertThrows(IllegalArgumentException.class, options::resolve, value).getMessage().contains(name));
        }));
  }

  @Test
  void aTokenLeavesThisMachineOnlyUnderTls() {
    ClientOptions options = new ClientOptions(Map.of()).tokenFile(Path.of("token"));
    for (String local : List.of("localhost:1", "127.8.0.1:1", "[::1]:1", "unix:runvars.sock")) {
      assertFalse(options.address(local).resolve().tls());
    }
    for (String remote : List.of("192.0.2.1:1", "127.0.0.1.invalid:1", "127.0.0.999:1", "[2001:db8::1]:1")) {
      assertThrows(IllegalArgumentException.class, options.address(remote)::resolve, remote);
    }
    assertTrue(options.tlsCaFile(Path.of("ca.pem")).resolve().tls());
  }

  @Test
  void anUnusableFileIsToldWithoutWaiting(@TempDir Path folder) throws IOException {
    ClientOptions options = new ClientOptions(Map.of()).address("unix:" + folder.resolve("runvars.sock"));
    try (Client client = new Client(options.tokenFile(folder.resolve("missing")).timeout(Duration.ofHours(1)))) {
      RunvarsException error = assertThrows(RunvarsException.class, client::diagnose);
      assertEquals(ErrorReason.ERROR_REASON_BAD_TOKEN, error.reason());
    }
    for (Path ca : List.of(folder.resolve("missing"), Files.writeString(folder.resolve("ca.pem"), "not PEM"))) {
      assertThrows(IllegalArgumentException.class, () -> new Client(options.tlsCaFile(ca)));
    }
  }
}
