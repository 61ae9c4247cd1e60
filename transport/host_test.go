package transport_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/textproto"
	"testing"

	"github.com/wayout/wayout/transport"
)

func TestAProxyIsAskedForTheURLWhateverTheHostHeader(t *testing.T) {
	for target, want := range map[string]string{
		"http://cloud.test":                 "http://cloud.test/",
		"http://cloud.test:8080/a%2Fb?q=1#": "http://cloud.test:8080/a%2Fb?q=1",
		"http://me:SECRET@bücher.test//a":   "http://xn--bcher-kva.test//a",
		"http://[2001:db8::80]/":            "http://[2001:db8::80]/",
	} {
		for _, login := range []string{"", "me:SECRET@"} {
			f := newFixture(t)
			f.Listen("proxy.test:3128", func(conn net.Conn) {
				head := textproto.NewReader(bufio.NewReader(conn))
				line, _ := head.ReadLine()
				header, _ := head.ReadMIMEHeader()
				_, _ = io.WriteString(conn, "HTTP/1.0 200 OK\r\n\r\n"+line+" "+header.Get("Host"))
			})
			f.use(login+"proxy.test:3128", "inside.test")
			req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
			req.Host = "inside.test"
			got, err := read(f.transport(transport.Options{}).RoundTrip(req))
			if want := fmt.Sprintf("GET %s HTTP/1.1 inside.test", want); got != want || err != nil || req.URL.Opaque != "" {
				t.Errorf("got %q, %v and the URL %v; want %q", got, err, req.URL, want)
			}
		}
	}
}
