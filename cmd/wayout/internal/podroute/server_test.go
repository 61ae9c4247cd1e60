package podroute

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/wayout/wayout/proxy"
)

const (
	usualConf = "search shop.svc.cluster.local svc.cluster.local cluster.local node.example\nnameserver 127.0.0.1\noptions ndots:5\n"
	podHosts  = "# Kubernetes-managed hosts file.\n127.0.0.1\tlocalhost\nfe00::1\tip6-allnodes\n" +
		"192.0.2.9\tapp-0.app-endpoints.shop.svc.cluster.local\tapp-0\n\n# Entries added by HostAliases.\n192.0.2.10\tGit.Corp.test io\n"
)

// A cluster is a pod, and its DNS server on loopback.
type cluster struct {
	*Pod
	server net.PacketConn

	mu    sync.Mutex
	zone  map[string]string // each name's alias and addresses; "..." among them never answers for addresses
	asked []string
	lose  int // so many questions are dropped
}

func newCluster(t *testing.T, conf string, zone map[string]string) *cluster {
	server, err := net.ListenPacket("udp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { server.Close() })
	c := &cluster{server: server, zone: zone}
	options := Options{
		ResolvConf: filepath.Join(t.TempDir(), "resolv.conf"), Hosts: filepath.Join(t.TempDir(), "hosts"),
		DNSPort: server.LocalAddr().(*net.UDPAddr).AddrPort().Port(), Resolver: c,
	}
	check(t, errors.Join(os.WriteFile(options.ResolvConf, []byte(conf), 0o600), os.WriteFile(options.Hosts, []byte(podHosts), 0o600)))
	c.Pod = Open(options)
	c.hostname = "app-0"
	go func() {
		for buffer := make([]byte, 512); ; {
			n, from, err := server.ReadFrom(buffer)
			if err != nil {
				return
			}
			var m dnsmessage.Message
			if m.Unpack(buffer[:n]) == nil && c.answer(&m) {
				reply, _ := m.Pack()
				_, _ = server.WriteTo(reply, from)
			}
		}
	}()
	return c
}

// answer turns a question into its answer, and reports whether to send that.
func (c *cluster) answer(m *dnsmessage.Message) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	q := m.Questions[0]
	name := strings.TrimSuffix(q.Name.String(), ".")
	c.asked = append(c.asked, name)
	records, exists := c.zone[name]
	if m.Response = true; !exists {
		m.RCode = dnsmessage.RCodeNameError
	}
	for word := range strings.FieldsSeq(records) {
		var body dnsmessage.ResourceBody
		switch addr, err := netip.ParseAddr(word); {
		case word == "..." && q.Type != dnsmessage.TypeCNAME:
			return false
		case word == "...":
		case q.Type == dnsmessage.TypePTR:
			body = &dnsmessage.PTRResource{PTR: dnsmessage.MustNewName(word + ".")}
		case err != nil:
			body = &dnsmessage.CNAMEResource{CNAME: dnsmessage.MustNewName(word + ".")}
		case addr.Is4() && q.Type == dnsmessage.TypeA:
			body = &dnsmessage.AResource{A: addr.As4()}
		case addr.Is6() && q.Type == dnsmessage.TypeAAAA:
			body = &dnsmessage.AAAAResource{AAAA: addr.As16()}
		}
		if body != nil {
			m.Answers = append(m.Answers, dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: body})
		}
	}
	c.lose--
	return c.lose < 0
}

// LookupNetIP stands in for the system's resolver.
func (c *cluster) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	addr, err := netip.ParseAddr(c.zone[host])
	return []netip.Addr{addr}, err
}

func (c *cluster) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
}

func (c *cluster) questions() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(c.asked)))
}

func compile(t *testing.T, list string) *proxy.Rules {
	rules, err := proxy.Config{AllProxy: "proxy.test:3128", NoProxy: list}.Compile()
	check(t, err)
	return rules
}

// route gives a host's verdict in a few words.
func (c *cluster) route(t *testing.T, host string) string {
	rules := compile(t, "listed.test,198.51.100.0/24")
	v := c.Route(t.Context(), rules, false, &url.URL{Scheme: "http", Host: net.JoinHostPort(host, "80")})
	var words []string
	if v.Direct {
		words = append(words, "direct")
		for _, addr := range v.Addrs {
			words = append(words, addr.String())
		}
	}
	if !v.Direct || v.Alias != "" {
		words = append(words, "rules", v.Alias)
	}
	return strings.TrimSpace(strings.Join(words, " "))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
