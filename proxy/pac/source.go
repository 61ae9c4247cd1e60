package pac

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/go-cleanhttp"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/lazyregexp"
	"github.com/wayout/wayout/internal/redact"
)

const (
	maxScript    = 1 << 20 // bytes, once decoded
	fetchTimeout = 10 * time.Second
)

var errTooLarge = fmt.Errorf("it is %w of %d MiB", files.ErrTooLarge, maxScript>>20)

// A source is where a script is kept.
type source struct {
	name    string        // safe to print
	refresh time.Duration // the default for Options.Refresh
	open    func(context.Context) (io.ReadCloser, error)
}

// newSource reads a location. Its errors do not quote a URL, which may hold a password.
func newSource(location string, roots *x509.CertPool) (source, error) {
	if location == "" {
		return source{}, errors.New("it is empty")
	}
	if !strings.Contains(location, "://") {
		return fileSource(location), nil
	}
	u, err := url.Parse(strings.TrimSpace(location))
	switch {
	case err != nil:
		return source{}, errors.New("it is not a valid URL")
	case u.Scheme == "file" && (u.Host == "" || u.Host == "localhost"):
		if path := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(path) != "" {
			return fileSource(path), nil // file:///C:/proxy.pac, on Windows
		}
		return fileSource(u.Path), nil
	case u.Scheme != "http" && u.Scheme != "https" || u.Host == "":
		return source{}, errors.New("it must be a file's name, or start with http://HOST, https://HOST or file:///")
	}
	direct := cleanhttp.DefaultTransport()
	direct.Proxy = nil
	direct.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	client := &http.Client{Transport: direct, Timeout: fetchTimeout, CheckRedirect: checkRedirect}
	name := url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}
	open := func(ctx context.Context) (io.ReadCloser, error) { return fetch(ctx, client, u) }
	return source{name: name.String(), refresh: time.Minute, open: open}, nil
}

func fileSource(path string) source {
	open := func(context.Context) (io.ReadCloser, error) {
		file, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) && hostAndPath.MatchString(path) {
			return nil, fmt.Errorf("%w; if it is a URL, start it with http:// or https://", err)
		}
		return file, err
	}
	return source{name: printable(path), refresh: time.Second, open: open}
}

// hostAndPath matches a URL whose scheme was left out, such as config.corp/proxy.pac.
var hostAndPath = lazyregexp.New(`^[\w-]+[.:][\w.:-]+/`)

func checkRedirect(req *http.Request, via []*http.Request) error {
	switch {
	case len(via) >= 10:
		return errors.New("too many redirects")
	case via[0].URL.Scheme == "https" && req.URL.Scheme != "https":
		return errors.New("its server redirects from https to plain http")
	}
	return nil
}

// fetch returns the body of a successful GET.
func fetch(ctx context.Context, client *http.Client, u *url.URL) (io.ReadCloser, error) {
	resp, err := client.Do((&http.Request{Method: http.MethodGet, URL: u, Header: http.Header{}}).WithContext(ctx))
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // The wrapper quotes the URL's query.
	}
	if err != nil {
		return nil, fmt.Errorf("fetching it with no proxy: %w", err)
	}
	if resp.StatusCode != http.StatusOK {
		resp.Body.Close()
		return nil, fmt.Errorf("its server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	}
	return resp.Body, nil
}

// read returns the script's text.
func (s source) read(ctx context.Context) (string, error) {
	r, err := s.open(ctx)
	if err != nil {
		return "", err
	}
	defer r.Close()
	limit := files.EncodedSize(maxScript)
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return "", err
	}
	if len(data) > limit {
		return "", errTooLarge
	}
	data, err = files.Decode(data)
	if err != nil {
		return "", err
	}
	// Bytes that are not UTF-8 are as a rule Latin-1 in a comment, and do no harm.
	text := strings.ToValidUTF8(string(data), "\uFFFD")
	switch start := strings.TrimSpace(text); {
	case len(data) > maxScript:
		return "", errTooLarge
	case start == "":
		return "", errors.New("it is empty")
	case start[0] == '<' && (!strings.HasPrefix(start, "<!--") || htmlTag.MatchString(start)): // Old scripts start with that comment too.
		return "", errors.New("it is an HTML page and not a script; a login page or an error page may be in its place")
	case strings.Contains(start[:min(len(start), 8)], "\x00"):
		return "", errors.New("it is binary, or UTF-16 with no byte-order mark; save it as UTF-8")
	}
	return text, nil
}

var htmlTag = lazyregexp.New(`(?i)<(!doctype|html|head|body)\b`)

// printable makes text from outside one line with no password.
func printable(text string) string { return redact.Line(redact.Userinfo(text), 1000) }
