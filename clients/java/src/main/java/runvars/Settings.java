package runvars;

import java.nio.file.Path;
import java.time.Duration;

/** A client's options with their defaults filled in, known to make sense together. A file that is not set is null. */
record Settings(
    Address address,
    Duration timeout,
    String caller,
    Path tokenFile,
    boolean tls,
    Path tlsCaFile,
    Path clientCertFile,
    Path clientKeyFile) {

  Settings {
    Unicode.checked(caller, "the caller");
    if (!Durations.isTimeout(timeout)) {
      throw new IllegalArgumentException("the timeout (RUNVARS_TIMEOUT) " + Durations.TIMEOUT_RULE);
    }
    if ((clientCertFile == null) != (clientKeyFile == null)) {
      throw new IllegalArgumentException(
          "a client certificate needs both RUNVARS_CLIENT_CERT_FILE and RUNVARS_CLIENT_KEY_FILE");
    }
    if (tokenFile != null && !tls && !address.isLocal()) {
      throw new IllegalArgumentException(
          "the token would travel in clear to " + address.text() + "; set RUNVARS_TLS or RUNVARS_TLS_CA_FILE");
    }
  }
}
