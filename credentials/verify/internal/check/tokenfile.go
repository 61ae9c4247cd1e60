package check

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/files"
	"github.com/wayout/wayout/internal/jwt"
)

// MaxFileSize is the most that is read of a file of credentials or endpoints.
const MaxFileSize = 1 << 20

// ReadTokenFile returns a projected service account token, and the bytes of its
// file, which may have white space around the token.
func ReadTokenFile(path string) (token string, raw []byte, e *Failure) {
	if jwt.Resembles(path) {
		return "", nil, misconfigured("the token file's setting holds a token, and not a path", "write the token to a file, and name that")
	}
	raw, e = ReadFile("the token file", path)
	if e != nil {
		return "", nil, e
	}
	const fix = "mount a projected service account token there"
	token = strings.TrimSpace(string(raw))
	switch {
	case token == "":
		return "", nil, misconfigured("the token file "+path+" is empty", fix)
	case !httpguts.ValidHeaderFieldValue(token):
		return "", nil, misconfigured("the token file "+path+" holds more than a token", fix)
	}
	return token, raw, nil
}

// ReadFile reads a file of credentials. If this user may not, it says who may.
func ReadFile(what, path string) ([]byte, *Failure) {
	data, err := files.Read(path, MaxFileSize)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, misconfigured(fmt.Sprintf("uid %d may not read %s %s (%s)", os.Geteuid(), what, path, FileAccess(path)),
			"set securityContext.fsGroup on the pod, which makes its volumes readable to that group; running as root is not needed")
	case err != nil:
		e := misconfigured(what+": "+err.Error(), "check the path, and that its volume is mounted in this container")
		e.Err = err
		return nil, e
	}
	return data, nil
}

// FileAccess describes a file's owner and mode.
func FileAccess(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "a directory above it is closed"
	}
	return fmt.Sprintf("%smode %04o", fileOwner(info), info.Mode().Perm())
}
