package runvars;

import java.net.InetAddress;
import java.net.UnknownHostException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where a sidecar listens: a socket's path, or else a host and port. */
record Address(String text, String socketPath, String host, int port) {
  private static final String UNIX = "unix:";
  private static final Pattern HOST_AND_PORT = Pattern.compile("(\\[[\\w:.%]+]|[\\w.-]+):([0-9]{1,5})");
  private static final Pattern LOOPBACK_V4 = Pattern.compile("127(\\.(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])){3}");

  static Address parse(String text) {
    if (text.startsWith(UNIX) && text.length() > UNIX.length()) {
      return new Address(text, text.substring(UNIX.length()), null, 0);
    }
    Matcher parts = HOST_AND_PORT.matcher(text);
    int port = parts.matches() ? Integer.parseInt(parts.group(2)) : 0;
    if (port < 1 || port > 65_535) {
      throw new IllegalArgumentException(
          "the address (RUNVARS_ADDRESS) must be HOST:PORT or unix:PATH, but is \"" + text + "\"");
    }
    return new Address(text, null, parts.group(1), port);
  }

  /** Whether traffic stays on this machine, judged without asking DNS. */
  boolean isLocal() {
    if (socketPath != null || host.equalsIgnoreCase("localhost") || LOOPBACK_V4.matcher(host).matches()) {
      return true;
    }
    try {
      return host.startsWith("[") && InetAddress.getByName(host).isLoopbackAddress();
    } catch (UnknownHostException malformed) {
      return false;
    }
  }
}
