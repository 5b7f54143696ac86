package runvars;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;

/** How a {@link Client} reaches its sidecar. What is not set here comes from the variable that each method names. */
public final class ClientOptions {
  private final Map<String, String> environment;
  private String address;
  private Duration timeout;
  private String caller;
  private Path tokenFile;
  private Boolean tls;
  private Path tlsCaFile;
  private Path clientCertFile;
  private Path clientKeyFile;

  /** Options with nothing set. */
  public ClientOptions() {
    this(System.getenv());
  }

  ClientOptions(Map<String, String> environment) {
    this.environment = environment;
  }

  /** {@code HOST:PORT} or {@code unix:PATH}. Default: {@code RUNVARS_ADDRESS}, or else 127.0.0.1:7411. */
  public ClientOptions address(String value) {
    address = value;
    return this;
  }

  /** How long a request may take, resends included. Default: {@code RUNVARS_TIMEOUT}, or else 30 seconds. */
  public ClientOptions timeout(Duration value) {
    timeout = value;
    return this;
  }

  /** This worker's name in history. Default: {@code RUNVARS_CALLER}, or else {@code host:pid}. */
  public ClientOptions caller(String value) {
    caller = value;
    return this;
  }

  /** A file whose first line is the bearer token, read for each new stream. Default: {@code RUNVARS_TOKEN_FILE}. */
  public ClientOptions tokenFile(Path value) {
    tokenFile = value;
    return this;
  }

  /** Whether to use TLS with the JVM's roots. A CA or certificate file implies it. Default: {@code RUNVARS_TLS}. */
  public ClientOptions tls(boolean value) {
    tls = value;
    return this;
  }

  /** The PEM certificates to trust in place of the JVM's. Default: {@code RUNVARS_TLS_CA_FILE}. */
  public ClientOptions tlsCaFile(Path value) {
    tlsCaFile = value;
    return this;
  }

  /** The PEM certificate chain to present. Default: {@code RUNVARS_CLIENT_CERT_FILE}. */
  public ClientOptions clientCertFile(Path value) {
    clientCertFile = value;
    return this;
  }

  /** That certificate's key, in PKCS #8 PEM. Default: {@code RUNVARS_CLIENT_KEY_FILE}. */
  public ClientOptions clientKeyFile(Path value) {
    clientKeyFile = value;
    return this;
  }

  Settings resolve() {
    Path ca = path(tlsCaFile, "RUNVARS_TLS_CA_FILE");
    Path cert = path(clientCertFile, "RUNVARS_CLIENT_CERT_FILE");
    return new Settings(
        Address.parse(address != null ? address : variable("RUNVARS_ADDRESS").orElse("127.0.0.1:7411")),
        timeout != null ? timeout : timeoutVariable(),
        caller != null ? caller : variable("RUNVARS_CALLER").orElseGet(ClientOptions::hostAndProcess),
        path(tokenFile, "RUNVARS_TOKEN_FILE"),
        (tls != null ? tls : tlsVariable()) || ca != null || cert != null,
        ca,
        cert,
        path(clientKeyFile, "RUNVARS_CLIENT_KEY_FILE"));
  }

  private Optional<String> variable(String name) {
    return Optional.ofNullable(environment.get(name)).filter(value -> !value.isEmpty());
  }

  private Path path(Path given, String name) {
    return given != null ? given : variable(name).map(Path::of).orElse(null);
  }

  private Duration timeoutVariable() {
    String text = variable("RUNVARS_TIMEOUT").orElse("30s");
    return Durations.parse(text).orElseThrow(() -> new IllegalArgumentException(
        "RUNVARS_TIMEOUT must be a duration such as 500ms or 1m30s, but is \"" + text + "\""));
  }

  private boolean tlsVariable() {
    String text = variable("RUNVARS_TLS").orElse("false");
    return switch (text.toLowerCase(Locale.ROOT)) {
      case "true", "1" -> true;
      case "false", "0" -> false;
      default -> throw new IllegalArgumentException("RUNVARS_TLS must be true or false, but is \"" + text + "\"");
    };
  }

  private static String hostAndProcess() {
    String host;
    try {
      host = InetAddress.getLocalHost().getHostName();
    } catch (UnknownHostException unresolved) {
      host = "localhost";
    }
    return host + ":" + ProcessHandle.current().pid();
  }
}
