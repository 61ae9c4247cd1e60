package lab

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// fetchJava and fetchGo print their argument's URL with a runtime's default client.
const (
	fetchJava = `import java.net.*;
import java.net.http.*;

class Fetch {
	public static void main(String[] args) throws Exception {
		URI uri = URI.create(args[0]);
		String old = new String(uri.toURL().openStream().readAllBytes());
		String current = HttpClient.newHttpClient().send(HttpRequest.newBuilder(uri).build(), HttpResponse.BodyHandlers.ofString()).body();
		System.out.println(old + current);
	}
}`
	fetchGo = `package main

import (
	"io"
	"log"
	"net/http"
	"os"
)

func main() {
	response, err := http.Get(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	io.Copy(os.Stdout, response.Body)
}`
)

// A defaultClient is a shell command that fetches from the outside host, and is
// told nothing about proxies or CAs.
type defaultClient struct {
	name, path, command string
	want                string // in its output
	bundle              string // the setting by which a user gives it the CA in own.pem
	hinted              bool   // whether exec can tell that it refused a certificate
}

// defaultClients returns the clients, and the directory in which they run. That
// has the CA of the outside host as own.pem, own.jks and own.p12.
func (l Lab) defaultClients() (clients []defaultClient, dir string) {
	const url, debian = "https://outside.test/", "/usr/bin"
	dir = l.TempDir()
	for name, content := range map[string]string{
		"Fetch.java": fetchJava, "fetch.go": fetchGo, "own.pem": l.Read("lab-ca.crt"), "own.wgetrc": "ca_certificate = own.pem",
	} {
		l.Check(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	const script = `go build -C "$1" -o "$0/fetch" "$0/fetch.go" && javac Fetch.java && for type in jks:JKS p12:PKCS12; do
		keytool -importcert -noprompt -file own.pem -keystore "own.${type%:*}" -storetype "${type#*:}" -storepass secret || exit; done`
	build := exec.Command("sh", "-c", script, dir, Root())
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		l.Fatalf("building the clients: %v\n%s", err, out)
	}
	for _, path := range []string{l.Get("CLIENTS"), debian} {
		prefix := ""
		if path == debian {
			prefix = "Debian's "
		}
		python := func(code string) string { return `python3 -c 'url = "` + url + `"; ` + code + "'" }
		clients = append(clients,
			defaultClient{prefix + "curl", path, "curl -qfsS " + url, throughProxy, "CURL_CA_BUNDLE=own.pem", path == debian},
			defaultClient{prefix + "wget", path, "wget -nv -t1 -O- " + url, throughProxy, "WGETRC=own.wgetrc", false},
			defaultClient{
				prefix + "requests", path, python("import requests; print(requests.get(url).text)"),
				throughProxy, "REQUESTS_CA_BUNDLE=own.pem", true,
			},
			defaultClient{
				prefix + "httpx", path, python("import httpx; print(httpx.get(url).text)"),
				throughProxy, "SSL_CERT_FILE=own.pem", false,
			},
			defaultClient{
				prefix + "urllib", path, python("import urllib.request as u; print(u.urlopen(url).read().decode())"),
				throughProxy, "SSL_CERT_FILE=own.pem", true,
			},
			// pip says so when it has an answer that is no index.
			defaultClient{
				prefix + "pip", path,
				"python3 -m pip index versions x -vv --retries 0 --no-cache-dir --disable-pip-version-check -i " + url +
					" 2>&1 | grep -i 'content-type\\|certificate'",
				"request got Content-Type", "PIP_CERT=own.pem", true,
			},
		)
	}
	const java, store = "java -XX:TieredStopAtLevel=1 Fetch " + url, "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore="
	return append(clients,
		defaultClient{"git", debian, "git ls-remote " + l.Get("GIT_REPO"), "HEAD", "GIT_SSL_CAINFO=own.pem", false},
		defaultClient{
			"Node", l.Get("CLIENTS"), `node --input-type=module -e 'console.log(await (await fetch("` + url + `")).text())'`,
			throughProxy, "NODE_EXTRA_CA_CERTS=own.pem", false,
		},
		defaultClient{
			"npm", l.Get("CLIENTS"), "npm ping --fetch-retries 0 --no-update-notifier --registry " + url,
			"PONG", "npm_config_cafile=own.pem", false,
		},
		defaultClient{"Java with JKS", debian, java, throughProxy, store + "own.jks", true},
		defaultClient{
			"Java with PKCS12", debian, java, throughProxy,
			"_" + strings.Replace(store, "TOOL_", "", 1) + "own.p12 -Djavax.net.ssl.trustStorePassword=secret", true,
		},
		defaultClient{"Go", debian, "./fetch " + url, throughProxy, "SSL_CERT_FILE=own.pem", true},
	), dir
}

func TestExecTrust(t *testing.T) {
	l := Join(t)
	clients, dir := l.defaultClients()
	// The space is there for Java's options and wget's settings to get wrong.
	tmp := filepath.Join(t.TempDir(), "temporary files")
	l.Check(os.Mkdir(tmp, 0o700))
	trusting := []string{l.Wayout(), "exec", "--trust", l.Path("bump-ca.crt"), "--"}
	// A mount namespace of its own makes the outside host's CA the system's one root.
	asSystemRoot := []string{"unshare", "--mount", "sh", "-c", `mount --bind own.pem /etc/ssl/certs/ca-certificates.crt && exec "$@"`, "sh"}

	for _, c := range clients {
		t.Run(c.name, func(t *testing.T) {
			l := Join(t)
			intercepting := l.Get("SQUID_BUMP")
			if c.path == l.Get("CLIENTS") && strings.HasPrefix(c.command, "python3") {
				intercepting = l.Get("SQUID_MIMIC") // Python 3.13 wants an authority key identifier.
			}
			fetch := func(wrapper []string, settings ...string) (out string, ok bool) {
				env := append([]string{"PATH=" + c.path + ":/usr/bin:/bin", "TMPDIR=" + tmp, "NODE_DISABLE_COMPILE_CACHE=1"}, settings...)
				out, err := runWith(dir, env, slices.Concat(wrapper, []string{"sh", "-c", c.command})...)
				return out, err == nil && strings.Contains(out, c.want)
			}
			out, ok := fetch([]string{l.Wayout(), "exec"}, "https_proxy="+intercepting)
			if ok || !strings.Contains(strings.ToLower(out), "cert") {
				t.Errorf("without the flag, want a failure about the certificate:\n%s", out)
			}
			if hints := strings.Count(out, "doctor --save-ca"); hints > 1 || c.hinted && hints == 0 {
				t.Errorf("got %d hints, want one:\n%s", hints, out)
			}
			if out, ok := fetch(trusting, "https_proxy="+intercepting); !ok || strings.Contains(out, "wayout:") {
				t.Errorf("with the flag:\n%s", out)
			}
			if out, ok := fetch(slices.Concat(asSystemRoot, trusting), "https_proxy="+l.Get("SQUID")); !ok {
				t.Errorf("a server that a system root has signed:\n%s", out)
			}
			if out, ok := fetch(trusting, "https_proxy="+l.Get("SQUID"), c.bundle); !ok {
				t.Errorf("a server that the user's own CA has signed:\n%s", out)
			}
		})
	}
	left, err := filepath.Glob(filepath.Join(tmp, "wayout*"))
	if err != nil || len(left) > 0 {
		t.Errorf("exec left %q: %v", left, err)
	}

	t.Run("one runtime's CA does not reach another", func(t *testing.T) {
		env := []string{"https_proxy=" + l.Get("SQUID"), "NODE_EXTRA_CA_CERTS=own.pem"}
		out, err := runWith(dir, env, append(trusting, "./fetch", "https://outside.test/")...)
		if err == nil || !strings.Contains(out, "unknown authority") {
			t.Errorf("%v\n%s", err, out)
		}
	})
	t.Run("a CA in a config file is kept, and gains the flag's", func(t *testing.T) {
		l := Join(t)
		repo, own := l.Get("GIT_REPO"), filepath.Join(dir, "own.pem")
		for _, tt := range []struct{ client, file, config, command string }{
			{"git", ".gitconfig", "[http]\nsslCAInfo = " + own, ""},
			{"git", ".gitconfig", "[http \"" + repo + "\"]\nsslCAInfo = " + own, ""},
			{"git", "none", "", "git init -q ~/r && cd ~/r && git config http.sslCAInfo " + own + " && git ls-remote " + repo},
			{"Debian's pip", ".pip/pip.conf", "[global]\ncert = " + own, ""},
			{"npm", ".npmrc", "cafile=" + own, ""},
			{"Debian's curl", ".curlrc", "cacert = " + own, "curl -fsS https://outside.test/"},
		} {
			c, home := clients[slices.IndexFunc(clients, func(c defaultClient) bool { return c.name == tt.client })], t.TempDir()
			l.Check(os.MkdirAll(filepath.Dir(filepath.Join(home, tt.file)), 0o700))
			l.Check(os.WriteFile(filepath.Join(home, tt.file), []byte(tt.config+"\n"), 0o600))
			for _, proxy := range []string{"SQUID", "SQUID_BUMP"} {
				env := []string{"PATH=" + c.path + ":/usr/bin:/bin", "https_proxy=" + l.Get(proxy)}
				out, err := runWith(home, env, append(trusting, "sh", "-c", cmp.Or(tt.command, c.command))...)
				if err != nil || !strings.Contains(out, c.want) {
					t.Errorf("%s with %q through %s: %v\n%s", tt.client, tt.config, proxy, err, out)
				}
			}
		}
	})
	t.Run("git's CA for one URL does not reach another", func(t *testing.T) {
		const script = `git -c http.https://other.test/.sslCAInfo=own.pem ls-remote "$0"`
		out, err := runWith(dir, []string{"https_proxy=" + l.Get("SQUID"), "PATH=/usr/bin:/bin"},
			append(trusting, "sh", "-c", script, l.Get("GIT_REPO"))...)
		if err == nil || !strings.Contains(out, "certificate") {
			t.Errorf("%v\n%s", err, out)
		}
	})
	t.Run("the JDK's own store is kept", func(t *testing.T) {
		l := Join(t)
		l.Check(os.MkdirAll(filepath.Join(dir, "jdk/lib/security"), 0o700))
		l.Check(os.Link(filepath.Join(dir, "own.jks"), filepath.Join(dir, "jdk/lib/security/cacerts")))
		env := []string{"https_proxy=" + l.Get("SQUID"), "JAVA_HOME=jdk"}
		if out, err := runWith(dir, env, append(trusting, "/usr/bin/java", "Fetch", "https://outside.test/")...); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	})
	t.Run("env serves Java", func(t *testing.T) {
		const script = `eval "$("$0" env --for java --trust "$1")" && java Fetch https://outside.test/`
		env := []string{"https_proxy=" + l.Get("SQUID_BUMP_OPEN"), "PATH=/usr/bin:/bin", "JAVA_TOOL_OPTIONS=-Xmx99m"}
		out, err := runWith(dir, env, "sh", "-c", script, l.Wayout(), l.Path("bump-ca.crt"))
		if err != nil || !strings.Contains(out, throughProxy) || !strings.Contains(out, "-Xmx99m") {
			t.Errorf("%v\n%s", err, out)
		}
	})
}

func TestTrustServesTheRelayToo(t *testing.T) {
	l := Join(t)
	out, err := runWith(t.TempDir(), []string{"https_proxy=" + l.Get("SQUID_TLS")},
		l.Wayout(), "exec", "--trust", l.Path("lab-ca.crt"), l.Wayout(), "exec", "/usr/bin/curl", "-qfsS", "https://outside.test/")
	if err != nil || !strings.Contains(out, throughProxy) {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestWorkloadOutlivesItsHook(t *testing.T) {
	l := Join(t)
	const hook = `"$0" env --for curl --trust "$1" --format env >workload.env`
	for flag, want := range map[string]string{"--share-password": throughProxy, "--share-password=false": ""} {
		dir := t.TempDir()
		warnings, err := runWith(dir, []string{"JUJU_CHARM_HTTPS_PROXY=" + l.Get("SQUID_BUMP")},
			l.Wayout(), "exec", flag, "--trust", l.Path("bump-ca.crt"), "/bin/sh", "-c", hook, l.Wayout(), l.Path("bump-ca.crt"))
		refused := want == ""
		if (err != nil) != refused || strings.Contains(warnings, "password is missing") != refused {
			t.Fatalf("the hook with %s: %v\n%s", flag, err, warnings)
		}
		if refused {
			continue
		}
		saved, err := os.ReadFile(filepath.Join(dir, "workload.env"))
		l.Check(err)
		out, _ := runWith(dir, strings.Split(strings.TrimSpace(string(saved)), "\n"), "/usr/bin/curl", "-qfsS", "https://outside.test/")
		if !strings.Contains(out, want) {
			t.Errorf("the workload with %s got no %s:\n%s", flag, want, out)
		}
	}
}
