package socket

import (
	"net/netip"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

// The test runs itself again in a network namespace of its own, and sends nothing.
func TestIsLocalFollowsTheRoutes(t *testing.T) {
	if os.Getenv("IN_OWN_NETWORK") == "" {
		if _, err := exec.LookPath("ip"); err != nil {
			t.Skip(err)
		}
		cmd := exec.Command("sh", "-ec", `ip link set lo up; ip address add 192.0.2.1/28 dev lo
			ip route add local 198.51.100.0/24 dev lo; ip route add local 2001:db8::/64 dev lo
			ip route add 203.0.113.0/28 dev lo; ip route add blackhole 203.0.113.16/28; ip route add prohibit 203.0.113.32/28
			exec "$0" -test.run "$1"`, os.Args[0], t.Name())
		cmd.Env = append(os.Environ(), "IN_OWN_NETWORK=1")
		cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		out, err := cmd.CombinedOutput()
		if cmd.Process == nil {
			t.Skip("this machine does not allow it: ", err)
		}
		if err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	for text, want := range map[string]bool{
		"192.0.2.1": true, "192.0.2.7": true, "198.51.100.7": true, "2001:db8::7": true,
		"192.0.2.99": false, "203.0.113.1": false, "203.0.113.17": false, "203.0.113.33": false, "2001:db8:1::7": false,
	} {
		if got, err := IsLocal(netip.MustParseAddr(text)); got != want || err != nil {
			t.Errorf("%s: got %v and %v, want %v", text, got, err, want)
		}
	}
}
