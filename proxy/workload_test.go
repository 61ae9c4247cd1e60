package proxy_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
)

const benchURLs = 2048

// openShiftList is NO_PROXY as an OpenShift cluster writes it.
var openShiftList = []string{
	".cluster.local", ".svc", "10.0.0.0/16", "10.128.0.0/14", "172.30.0.0/16", "127.0.0.1", "169.254.169.254",
	"api-int.prod.ocp.corp.example", "etcd-0.prod.ocp.corp.example", "etcd-1.prod.ocp.corp.example", "etcd-2.prod.ocp.corp.example",
	"localhost",
}

// A mix is a cluster's list, and a source of the hosts that its pods ask for.
type mix struct {
	*rand.Rand
	padding int // how many entries of each of the four kinds follow openShiftList
}

// The padding's entries, by number. Blocks and addresses lie apart in 10.0.0.0/8.
func paddingBlock(i int) string   { return fmt.Sprintf("10.%d.%d", 16+i/256, i%256) }
func paddingAddress(i int) string { return fmt.Sprintf("10.%d.%d.%d", 64+i/256, i%256, 1+i%250) }
func paddingDomain(i int) string  { return fmt.Sprintf(".team%d.corp.example", i) }
func paddingHost(i int) string    { return fmt.Sprintf("host%d.dc.corp.example", i) }

func (m mix) list() string {
	entries := slices.Clone(openShiftList)
	for i := range m.padding {
		entries = append(entries, paddingBlock(i)+".0/24", paddingAddress(i), paddingDomain(i), paddingHost(i))
	}
	return strings.Join(entries, ",")
}

func (m mix) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

// listedAddress and listedName hit the padding half of the time, where there is any.
func (m mix) listedAddress() string {
	if m.padding > 0 && m.IntN(2) == 0 {
		i := m.IntN(m.padding)
		return m.pick(fmt.Sprintf("%s.%d", paddingBlock(i), m.IntN(256)), paddingAddress(i))
	}
	return fmt.Sprintf("%s.%d.%d", m.pick("10.0", "10.128", "10.131", "172.30"), m.IntN(256), m.IntN(256))
}

func (m mix) listedName() string {
	if m.padding > 0 && m.IntN(2) == 0 {
		i := m.IntN(m.padding)
		return m.pick(m.firstLabel()+paddingDomain(i), paddingHost(i))
	}
	return m.firstLabel() + m.pick(".default.svc", ".monitoring.svc", ".shop.svc.cluster.local", ".db.svc.cluster.local")
}

// unlistedAddress and unlistedName include near misses, which share a first octet or a domain with the list.
func (m mix) unlistedAddress() string {
	return fmt.Sprintf("%s.%d.%d", m.pick("10.200", "172.31", "52.94", "203.0"), m.IntN(256), m.IntN(256))
}

func (m mix) unlistedName() string {
	return m.firstLabel() + m.pick(".example.com", ".s3.amazonaws.com", ".blob.core.windows.net", ".cdn.quay.io", ".other.corp.example")
}

func (m mix) unlistedIPv6() string {
	return fmt.Sprintf("[2001:db8:%x::%x]", m.IntN(1<<16), m.IntN(1<<16))
}

func (m mix) firstLabel() string {
	return fmt.Sprint(m.pick("db", "api", "web-", "worker-"), m.IntN(10000))
}

func (m mix) port() string { return m.pick(":443", ":6443", ":8080", ":10250") }

// workload returns a list of n entries, and distinct, shuffled URLs for it. Of
// eight URLs, three are IPv4 and one is IPv6, each with a port, and four are
// names. Two of the addresses and two of the names go direct.
func workload(n int) (list string, urls []*url.URL) {
	m := mix{rand.New(rand.NewPCG(1, uint64(n))), (n - len(openShiftList)) / 4}
	addresses := []func() string{m.listedAddress, m.listedAddress, m.unlistedAddress, m.unlistedIPv6}
	names := []func() string{m.listedName, m.listedName, m.unlistedName, m.unlistedName}
	var hosts []string
	for seen := map[string]bool{}; len(hosts) < benchURLs; {
		kind := len(hosts) / 2 % 4
		host := names[kind]()
		if len(hosts)%2 == 0 {
			host = addresses[kind]() + m.port()
		}
		if !seen[host] {
			seen[host] = true
			hosts = append(hosts, host)
		}
	}
	m.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	for _, host := range hosts { // parsed in order of use, as a request's URL is fresh in the cache
		u, _ := url.Parse("https://" + host)
		urls = append(urls, u)
	}
	return m.list(), urls
}

func TestWorkloadIsAsDocumented(t *testing.T) {
	for _, n := range benchSizes {
		list, urls := workload(n)
		if entries := strings.Count(list, ",") + 1; entries != n {
			t.Errorf("the list has %d entries, want %d", entries, n)
		}
		names := 0
		for _, u := range urls {
			if u.Port() != "" {
				continue
			}
			names++
			if labels := strings.Count(u.Host, ".") + 1; labels < 3 || labels > 5 || len(u.Host) < 13 || len(u.Host) > 35 {
				t.Errorf("%s is not of 3 to 5 labels and 13 to 35 bytes", u.Host)
			}
		}
		if names != benchURLs/2 {
			t.Errorf("%d entries: %d of %d URLs are names, want half", n, names, benchURLs)
		}
	}
}
