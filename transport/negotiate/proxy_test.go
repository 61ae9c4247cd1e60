package negotiate_test

import (
	"bufio"
	"bytes"
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"unicode/utf16"
)

// The passwords that a domainProxy can be given, and their NT hashes, from openssl's MD4.
const password, newPassword = "SECRET-1", "SECRET-2"

var ntHashes = map[string]string{password: "0082ec36e36bd1b89e61bac98f09a195", newPassword: "42e0b1e5827f3c80606bbb16fec25d0c"}

// A domainProxy stands in for a proxy that logs in each connection by NTLMv2, or
// each request by Basic. It answers plain http itself, as the origin would, with
// the user and the body. The host free.test needs no login.
type domainProxy struct {
	offers []string
	secure *tls.Config // makes it an https:// proxy
	tunnel string      // where each CONNECT leads

	// intercept, if set, sees each request with the name of its step. If it returns
	// true, it has answered, or has closed the connection.
	intercept func(step string, req *http.Request, conn net.Conn) bool

	mu        sync.Mutex
	password  string
	steps     []string // "none", "Basic", "NTLM 1", "Negotiate 3" and so on
	delivered []string // the method of each request that reached the origin
	failures  int
}

// A proxyConn is the login of one connection to a domainProxy.
type proxyConn struct {
	net.Conn
	nonce []byte
	user  string
}

func (p *domainProxy) locked(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
}

// takeSteps returns the steps since the last call.
func (p *domainProxy) takeSteps() (steps string) {
	p.locked(func() { steps, p.steps = strings.Join(p.steps, ", "), nil })
	return steps
}

func (p *domainProxy) failedLogins() (n int) {
	p.locked(func() { n = p.failures })
	return n
}

func (p *domainProxy) serve(raw net.Conn) {
	if p.secure != nil {
		raw = tls.Server(raw, p.secure)
	}
	conn, r := &proxyConn{Conn: raw}, bufio.NewReader(raw)
	for {
		req, err := http.ReadRequest(r)
		if err != nil {
			return
		}
		user, ok := p.admit(conn, req)
		switch {
		case !ok:
			_, _ = io.Copy(io.Discard, req.Body) // The connection stays open, even if the client sent Expect.
		case req.Method == http.MethodConnect:
			p.connect(conn, r)
			return
		default:
			p.deliver(conn, req, user)
		}
	}
}

// admit returns the request's user, or answers it with a 407.
func (p *domainProxy) admit(conn *proxyConn, req *http.Request) (user string, ok bool) {
	scheme, encoded, _ := strings.Cut(req.Header.Get("Proxy-Authorization"), " ")
	token, _ := base64.StdEncoding.DecodeString(encoded)
	step, isNTLM := scheme, bytes.HasPrefix(token, []byte("NTLMSSP\x00"))
	if isNTLM {
		step = fmt.Sprint(scheme, " ", token[8])
	} else if scheme == "" {
		step = "none"
	}
	var want string
	p.locked(func() { p.steps, want = append(p.steps, step), p.password })
	switch {
	case p.intercept != nil && p.intercept(step, req, conn):
		return "", false
	case req.Host == "free.test":
		return "nobody", true
	case scheme == "" && conn.user != "":
		return conn.user, true
	case !slices.Contains(p.offers, scheme):
	case isNTLM && token[8] == 1:
		conn.nonce = []byte(rand.Text()[:8])
		refuse(conn, scheme+" "+base64.StdEncoding.EncodeToString(challengeMessage(conn.nonce, unicodeFlag)))
		return "", false
	default:
		if isNTLM {
			user, ok = verifyNTLMv2(token, conn.nonce, want)
			conn.nonce, conn.user = nil, user
		} else {
			user, ok = strings.CutSuffix(string(token), ":"+want)
		}
		if ok {
			return user, true
		}
		p.locked(func() { p.failures++ })
	}
	refuse(conn, p.offers...)
	return "", false
}

// refuse sends a 407 that keeps the connection open.
func refuse(conn io.Writer, challenges ...string) {
	var head strings.Builder
	for _, challenge := range challenges {
		fmt.Fprintf(&head, "Proxy-Authenticate: %s\r\n", challenge)
	}
	fmt.Fprintf(conn, "HTTP/1.1 407 Log in\r\n%sContent-Length: 0\r\n\r\n", &head)
}

func (p *domainProxy) deliver(conn net.Conn, req *http.Request, user string) {
	if req.Header.Get("Expect") != "" {
		fmt.Fprint(conn, "HTTP/1.1 100 Continue\r\n\r\n")
	}
	p.locked(func() { p.delivered = append(p.delivered, req.Method) })
	body, _ := io.ReadAll(req.Body)
	answer := user + " " + string(body)
	if req.Method == http.MethodHead {
		answer = ""
	}
	fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(answer), answer)
}

func (p *domainProxy) connect(conn net.Conn, r io.Reader) {
	far, err := net.Dial("tcp", p.tunnel)
	if err != nil {
		return
	}
	fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer far.Close()
		_, _ = io.Copy(far, r)
	}()
	_, _ = io.Copy(conn, far)
}

// Flags of an NTLM challenge (MS-NLMP, section 2.2.2.5).
const unicodeFlag, lmKeyFlag = 0x1, 0x80

// challengeMessage returns a challenge as bare as an NTLMv1 server's, with no target information.
func challengeMessage(nonce []byte, flags uint32) []byte {
	message := make([]byte, 48)
	copy(message, "NTLMSSP\x00\x02")
	binary.LittleEndian.PutUint32(message[20:], flags)
	copy(message[24:], nonce)
	return message
}

// ntlmField returns the field of an NTLM message that is described at an offset.
func ntlmField(message []byte, at int) []byte {
	return message[binary.LittleEndian.Uint32(message[at+4:]):][:binary.LittleEndian.Uint16(message[at:])]
}

// verifyNTLMv2 checks an answer by MS-NLMP, section 3.3.2. NTLMv1 never passes.
func verifyNTLMv2(message, nonce []byte, password string) (user string, ok bool) {
	text := func(at int) string {
		units := make([]uint16, len(ntlmField(message, at))/2)
		_, _ = binary.Decode(ntlmField(message, at), binary.LittleEndian, units)
		return string(utf16.Decode(units))
	}
	sign := func(key, data []byte) []byte {
		mac := hmac.New(md5.New, key)
		mac.Write(data)
		return mac.Sum(nil)
	}
	response, domain, name := ntlmField(message, 20), text(28), text(36)
	hash, _ := hex.DecodeString(ntHashes[password])
	identity, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(strings.ToUpper(name)+domain)))
	if nonce == nil || len(response) <= 24 || !bytes.Equal(response[:16], sign(sign(hash, identity), slices.Concat(nonce, response[16:]))) {
		return "", false
	}
	return strings.TrimPrefix(domain+`\`+name, `\`), true
}
