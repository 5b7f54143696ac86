package runvars

import (
	"strings"
	"testing"
	"time"
)

func TestFieldWinsOverVariableAndEmptyVariableIsUnset(t *testing.T) {
	t.Setenv("RUNVARS_ADDRESS", "")
	t.Setenv("RUNVARS_TIMEOUT", "1m30s")
	t.Setenv("RUNVARS_CALLER", "from-variable")
	config := must(Config{Caller: "from-field"}.resolved())
	equal(t, config, Config{Address: "127.0.0.1:7411", Timeout: 90 * time.Second, Caller: "from-field"})
}

func TestBadSettingIsNamed(t *testing.T) {
	for variable, value := range map[string]string{
		"RUNVARS_ADDRESS": "http://localhost:7411", "RUNVARS_TIMEOUT": "soon", "RUNVARS_TLS": "perhaps",
		"RUNVARS_TLS_CA_FILE": "no-such.pem", "RUNVARS_CLIENT_KEY_FILE": "alone.pem",
	} {
		t.Run(variable, func(t *testing.T) {
			t.Setenv(variable, value)
			message := errorOf(NewClient(Config{})).Error()
			equal(t, strings.Contains(message, variable) || strings.Contains(message, value), true)
		})
	}
}

func TestTokenIsNeverSentInClearBeyondLoopback(t *testing.T) {
	for address, allowed := range map[string]bool{
		"127.0.0.1:1": true, "[::1]:1": true, "localhost:1": true, "unix:a.sock": true,
		"sidecar.invalid:1": false, "127.0.0.1.invalid:1": false, "192.0.2.1:1": false,
	} {
		equal(t, errorOf(Config{Address: address, TokenFile: "token"}.resolved()) == nil, allowed)
		must(Config{Address: address, TokenFile: "token", TLS: true}.resolved())
	}
}
