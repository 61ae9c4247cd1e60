package verify_test

import (
	"context"
	"encoding/xml"
	"fmt"
	"html"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/wayout/wayout/credentials/verify"
)

// A vCenterStandIn knows one password, and notes the calls that it gets.
type vCenterStandIn struct {
	password string
	instead  map[string]http.HandlerFunc // by method

	mu    sync.Mutex
	calls []string
}

func (v *vCenterStandIn) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Body struct {
			Call struct {
				XMLName  xml.Name
				User     string `xml:"userName"`
				Password string `xml:"password"`
			} `xml:",any"`
		}
	}
	body, _ := io.ReadAll(r.Body)
	_ = xml.Unmarshal(body, &request) // a malformed call has no name, and gets a fault
	call, method := request.Body.Call, request.Body.Call.XMLName.Local
	v.mu.Lock()
	v.calls = append(v.calls, method)
	v.mu.Unlock()
	const cookie = `vmware_soap_session="SECRET-cookie"`
	result := ""
	switch {
	case v.instead[method] != nil:
		v.instead[method](w, r)
		return
	case method == "RetrieveServiceContent":
		result = "<about><fullName>VMware vCenter Server 8.0.3</fullName></about><sessionManager>SessionManager</sessionManager>"
	case method == "Login" && call.Password == v.password:
		w.Header().Set("Set-Cookie", cookie+"; Path=/; HttpOnly")
		result = "<userName>" + html.EscapeString(call.User) + "</userName>"
	case method != "Logout" || r.Header.Get("Cookie") != cookie:
		vimFault("InvalidLogin", call.Password+" in "+string(body[len(body)-80:]))(w, r)
		return
	}
	fmt.Fprintf(w, "<Envelope><Body><%sResponse><returnval>%s</returnval></%[1]sResponse></Body></Envelope>", method, result)
}

func vimFault(fault, message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprintf(w, `<Envelope><Body><Fault><faultstring>%s</faultstring><detail><%sFault/></detail></Fault></Body></Envelope>`,
			html.EscapeString(message), fault)
	}
}

func ExampleVSphere() {
	vCenter := httptest.NewTLSServer(&vCenterStandIn{password: "example"})
	defer vCenter.Close()
	config := fmt.Sprintf(`[VirtualCenter "127.0.0.1"]
port = %d
user = csi@vsphere.local
password = example`, vCenter.Listener.Addr().(*net.TCPAddr).Port)

	report, err := verify.VSphere(context.Background(), vCenter.Client(), []byte(config), verify.VSphereOptions{})
	fmt.Println(report.Identity, report.Facts, err)
	// Output: csi@vsphere.local [{product VMware vCenter Server 8.0.3}] <nil>
}

func TestVSphereTriesOneLoginAtMost(t *testing.T) {
	const (
		password               = "SECRET</p>&\t'"
		content, login, logout = "RetrieveServiceContent", "RetrieveServiceContent Login", "RetrieveServiceContent Login Logout"
		other                  = "[VirtualCenter \"b\"]\nserver = 127.0.0.2\n"
	)
	type handlers = map[string]http.HandlerFunc
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/sdk", code) }
	}
	for name, c := range map[string]struct {
		changes, server string
		instead         handlers
		kind            verify.Kind
		text, calls     string
	}{
		"healthy":               {"", "", nil, "", "a&b@c [{product VMware vCenter Server 8.0.3}]", logout},
		"chosen by name":        {other, "a", nil, "", "a&b", logout},
		"chosen by address":     {other, "127.0.0.1", nil, "", "a&b", logout},
		"not chosen":            {other, "", nil, verify.Misconfigured, "one of: a, b", ""},
		"not listed":            {"", "c", nil, verify.Misconfigured, "no vCenter c", ""},
		"echoed password":       {`password = "SECRET<\t2"`, "", nil, verify.Rejected, "xxxxx in", login},
		"no role":               {"", "", handlers{"Login": vimFault("NoPermission", "")}, verify.Rejected, "password is right", login},
		"sign-on is down":       {"", "", handlers{"Login": vimFault("SystemError", "no\nSTS")}, verify.Unreachable, "no STS", login},
		"connection dropped":    {"", "", handlers{"Login": answerWithRawBytes("")}, verify.Unreachable, "", login},
		"login redirected":      {"", "", handlers{"Login": status(307)}, verify.Misconfigured, "307", login},
		"logout fails":          {"", "", handlers{"Logout": vimFault("NotAuthenticated", "SECRET-cookie")}, "", "stays open", logout},
		"starting up":           {"", "", handlers{content: status(503)}, verify.Unreachable, "503", content},
		"not a vCenter":         {"", "", handlers{content: status(200)}, verify.Misconfigured, "not as vCenter", content},
		"unparsable":            {`password = "SECRET`, "", nil, verify.Misconfigured, "line 7", ""},
		"URL as the server":     {"server = https://u:SECRET@127.0.0.1", "", nil, verify.Misconfigured, "bare host", ""},
		"bad port":              {"port = SECRET", "", nil, verify.Misconfigured, "port", ""},
		"control character":     {"password = SECRET\x01", "", nil, verify.Misconfigured, "cannot carry", ""},
		"not merged":            {"[Global]\npassword = \"\"", "", nil, verify.Misconfigured, "wayout merge", ""},
		"left to a Secret":      {"secret-name = creds\nsecret-namespace = n", "", nil, "skipped", "Secret", ""},
		"a Secret's name alone": {"secret-name = creds", "", nil, "", "a&b", logout},
		"a shared session":      {"vc-session-manager-url = https://m.test\npassword = SECRET", "", nil, "skipped", "borrows", ""},
		"a session alone":       {"vc-session-manager-url = https://m.test\n[Global]\nuser = \"\"", "", nil, "skipped", "borrows", ""},
		"user with no domain":   {"user = csi", "", nil, "", "the CSI driver stops", logout},
		"domain before user":    {`user = "d\\u"`, "", nil, "", `d\u [{product`, logout},
		"cut password":          {"password = SECRET#SECRET", "", nil, verify.Rejected, "needs double quotes; otherwise check", login},
		"cut global password":   {"[Global]\npassword = SECRET;SECRET", "", nil, verify.Rejected, "password on line 8", login},
		"cut to nothing":        {"[Global]\npassword = ;SECRET", "", nil, verify.Misconfigured, "needs double quotes", ""},
		"certificate":           {"user = -----BEGIN CERTIFICATE-----", "", nil, "skipped", "certificate", ""},
	} {
		t.Run(name, func(t *testing.T) {
			standIn := &vCenterStandIn{password: password, instead: c.instead}
			server := httptest.NewTLSServer(standIn)
			defer server.Close()
			config := fmt.Sprintf("[Global]\nuser = a&b@c\npassword = %q\nport = %d\n[VirtualCenter \"a\"]\nserver = 127.0.0.1\n%s",
				password, server.Listener.Addr().(*net.TCPAddr).Port, c.changes)
			report, err := verify.VSphere(t.Context(), server.Client(), []byte(config), verify.VSphereOptions{Server: c.server})
			checkLoginOutcome(t, report, err, c.kind, c.text)
			standIn.mu.Lock()
			defer standIn.mu.Unlock()
			if calls := strings.Join(standIn.calls, " "); calls != c.calls {
				t.Errorf("the calls were %q, want %q", calls, c.calls)
			}
		})
	}
}

func TestVSphereRefusesYAMLWithAnEntryThatHasNoServer(t *testing.T) {
	const config = "global: {user: u@d, password: SECRET, port: 1}\nvcenter: {a: {server: 127.0.0.1}, 127.0.0.2: {}}"
	for _, server := range []string{"a", "127.0.0.2"} {
		report, err := verify.VSphere(t.Context(), nil, []byte(config), verify.VSphereOptions{Server: server})
		checkLoginOutcome(t, report, err, verify.Misconfigured, "entry 127.0.0.2 has no server")
	}
}
