// A client's settings, each from its field, its environment variable or its default.

package runvars

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
)

// Config says how to reach a sidecar. A field that is left out comes from its environment variable.
type Config struct {
	// Address is HOST:PORT or unix:PATH (RUNVARS_ADDRESS, or else 127.0.0.1:7411).
	Address string
	// Timeout bounds each call whose context has no deadline (RUNVARS_TIMEOUT, or else 30s).
	Timeout time.Duration
	// Caller names this worker in history (RUNVARS_CALLER, or else host:pid).
	Caller string
	// TokenFile has a bearer token on its first line. It is read for each new stream (RUNVARS_TOKEN_FILE).
	TokenFile string
	// TLS turns on TLS with the system's roots. Each of the next three implies it (RUNVARS_TLS).
	TLS bool
	// TLSCAFile has the CA that signed the sidecar's certificate (RUNVARS_TLS_CA_FILE).
	TLSCAFile string
	// ClientCertFile has a certificate to show the sidecar (RUNVARS_CLIENT_CERT_FILE).
	ClientCertFile string
	// ClientKeyFile has that certificate's key (RUNVARS_CLIENT_KEY_FILE).
	ClientKeyFile string
}

// resolved fills in the environment and the defaults, and checks the result.
func (c Config) resolved() (Config, error) {
	host, _ := os.Hostname() // The process id alone still tells callers apart.
	c.Address = cmp.Or(c.Address, os.Getenv("RUNVARS_ADDRESS"), "127.0.0.1:7411")
	c.Caller = cmp.Or(c.Caller, os.Getenv("RUNVARS_CALLER"), fmt.Sprintf("%s:%d", host, os.Getpid()))
	c.TokenFile = cmp.Or(c.TokenFile, os.Getenv("RUNVARS_TOKEN_FILE"))
	c.TLSCAFile = cmp.Or(c.TLSCAFile, os.Getenv("RUNVARS_TLS_CA_FILE"))
	c.ClientCertFile = cmp.Or(c.ClientCertFile, os.Getenv("RUNVARS_CLIENT_CERT_FILE"))
	c.ClientKeyFile = cmp.Or(c.ClientKeyFile, os.Getenv("RUNVARS_CLIENT_KEY_FILE"))

	var err error
	if c.Timeout == 0 {
		if c.Timeout, err = time.ParseDuration(cmp.Or(os.Getenv("RUNVARS_TIMEOUT"), "30s")); err != nil {
			return c, fmt.Errorf("RUNVARS_TIMEOUT must be a duration such as 500ms or 1m30s: %w", err)
		}
	}
	if c.Timeout <= 0 {
		return c, fmt.Errorf("the timeout must be above zero, not %v", c.Timeout)
	}
	if !c.TLS {
		switch flag := os.Getenv("RUNVARS_TLS"); strings.ToLower(flag) {
		case "true", "1":
			c.TLS = true
		case "false", "0", "":
		default:
			return c, fmt.Errorf("RUNVARS_TLS must be true or false, not %q", flag)
		}
	}
	c.TLS = c.TLS || c.TLSCAFile != "" || c.ClientCertFile != "" || c.ClientKeyFile != ""
	if (c.ClientCertFile == "") != (c.ClientKeyFile == "") {
		return c, errors.New("RUNVARS_CLIENT_CERT_FILE and RUNVARS_CLIENT_KEY_FILE must be given together")
	}

	local, err := isLocal(c.Address)
	if err == nil && c.TokenFile != "" && !c.TLS && !local {
		err = fmt.Errorf("the token would go to %s in clear; set RUNVARS_TLS or RUNVARS_TLS_CA_FILE", c.Address)
	}
	return c, err
}

// isLocal tells whether a well-formed address is a Unix socket or on loopback.
func isLocal(address string) (bool, error) {
	if path, ok := strings.CutPrefix(address, "unix:"); ok && path != "" {
		return true, nil
	}
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	if err != nil || portErr != nil || number == 0 || host == "" {
		return false, fmt.Errorf("the address %q is neither HOST:PORT nor unix:PATH", address)
	}
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback(), nil
}

func (c Config) credentials() (credentials.TransportCredentials, error) {
	if !c.TLS {
		return insecure.NewCredentials(), nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.TLSCAFile != "" {
		pem, err := os.ReadFile(c.TLSCAFile)
		if err != nil {
			return nil, fmt.Errorf("can't read the CA: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", c.TLSCAFile)
		}
	}
	if c.ClientCertFile != "" {
		// Loading at each handshake lets the files rotate.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(c.ClientCertFile, c.ClientKeyFile)
			return &pair, err
		}
		if _, err := config.GetClientCertificate(nil); err != nil {
			return nil, fmt.Errorf("can't load the client certificate %s: %w", c.ClientCertFile, err)
		}
	}
	return credentials.NewTLS(config), nil
}
