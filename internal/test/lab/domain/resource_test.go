package domain_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

func TestAResourceLogsInAsItselfAndNeverByTheProgramsTicket(t *testing.T) {
	program, tenant := newRealmUser(t), newRealmUser(t)
	program.kinit()
	kerberos, ntlm := program.Get("SQUID_KERBEROS"), program.Get("SQUID_NTLM")
	rulesWith := func(via string) *proxy.Rules { return program.Router(proxy.Config{HTTPProxy: via}).Load() }
	egress, err := kube.NewEgress(t.Context(), program.Kubeconfig("direct"), kube.EgressOptions{
		Rules: rulesWith(kerberos), Client: kube.Options{Transport: program.options()},
	})
	program.Check(err)
	get := func(address, user, password string) error {
		data := map[string][]byte{"address": []byte(address), "username": []byte(user), "password": []byte(password)}
		client, err := egress.HTTPClientFor(data)
		program.Check(err)
		defer client.CloseIdleConnections()
		resp, err := client.Get("http://outside.test/resource")
		if err != nil {
			return err
		}
		resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			t.Fatal(resp.Status)
		}
		return nil
	}

	program.Check(get(kerberos, "", ""))
	for _, c := range []struct{ address, user, password string }{
		{kerberos, program.name, program.password},
		{kerberos, tenant.name, tenant.password},
		{ntlm, program.Get("NTLM_USER"), program.Get("NTLM_PASSWORD")},
	} {
		program.Check(get(c.address, c.user, c.password))
		if get(c.address, c.user, "wrong-"+tenant.password) == nil {
			t.Errorf("%s got through with a wrong password", c.user)
		}
		program.Check(get(c.address, c.user, c.password))
	}

	egress.Router().Store(rulesWith(ntlm))
	if err := get(kerberos, "", ""); !strings.Contains(fmt.Sprint(err), "does not serve a resource's own proxy") {
		t.Errorf("at a proxy that is not the program's: %v", err)
	}
}
