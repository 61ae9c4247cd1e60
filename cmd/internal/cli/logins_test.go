package cli

import (
	"strings"
	"testing"
)

func TestALoginOnTheCommandLineIsNotRepeated(t *testing.T) {
	for _, tt := range []struct{ args, text, want string }{
		{"--proxy-auth alice:hunter2", `invalid argument "alice:hunter2"`, `invalid argument "alice:xxxxx"`},
		{"--proxy-auth-file=alice:1234", "open alice:1234: no such file", "open alice:xxxxx: no such file"},
		{"-Ualice:pw", "'U' in -Ualice:pw", "'U' in -Ualice:xxxxx"},
		{`CORP\alice:a"b=c`, `unknown command "CORP\\alice:a\"b=c"`, `unknown command "CORP\\alice:xxxxx"`},
		{"alice@corp.test:p@ss", "alice@corp.test:p@ss", "alice@corp.test:xxxxx"},
		{"http://alice:hunter2@proxy.test:3128", "http://alice:hunter2@proxy.test:3128", "http://alice:xxxxx@proxy.test:3128"},
		{"http://alice:12/34@proxy.test", "http://alice:12/34@proxy.test", "http://alice:xxxxx@proxy.test"},
		{"http://alice:hun#ter@proxy.test", `invalid port ":hun" after host`, `invalid port ":xxxxx" after host`},
		{"http://token@proxy.test:3128", "http://token@proxy.test:3128", "http://xxxxx@proxy.test:3128"},
		{"CORP/alice:hunter2", "CORP/alice:hunter2", "CORP/alice:xxxxx"},
		{`alice:\hunter2`, `"alice:\\hunter2"`, `"alice:xxxxx"`},
		{"--map alice:hunter2", `the mapping "alice:hunter2"`, `the mapping "alice:xxxxx"`},
		{"alice:port", "alice:port has no port", "alice:xxxxx has no port"},
	} {
		if got := loginHider(strings.Fields(tt.args)).Replace(tt.text); got != tt.want {
			t.Errorf("%s: got %s, want %s", tt.args, got, tt.want)
		}
	}
}

func TestOtherArgumentsAreRepeated(t *testing.T) {
	for _, args := range []string{
		"https://a.test:8443/x:y", "a.test:443", ":3128", "[fd00::1]:443", "fd00::1", "fd00::/8", `C:\ca.pem`, "./a:b", "https://a.test/@x",
		"--as system:admin", "--image=wayout:v1", "--context arn:aws:eks", "--map-optional key=a:b", "C:/ca.pem", "/etc/a:b",
	} {
		if got := loginHider(strings.Fields(args)).Replace(args); got != args {
			t.Errorf("%s became %s", args, got)
		}
	}
}
