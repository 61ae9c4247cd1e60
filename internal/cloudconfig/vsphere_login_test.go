package cloudconfig

import "testing"

func TestALoginDoesNotRepeatOneThatBorrowsASession(t *testing.T) {
	logins, problem := vSphereLogins([]byte(`[Global]
user = u
password = p
[VirtualCenter "a"]
server = vc.test
vc-session-manager-url = https://m.test
[VirtualCenter "b"]
server = vc.test
`), LoginOptions{})
	if problem != nil || len(logins) != 2 || logins[1].Repeats != "" {
		t.Errorf("got %+v, %v", logins, problem)
	}
}
