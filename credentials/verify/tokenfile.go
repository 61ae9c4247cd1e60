package verify

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/wayout/wayout/internal/files"
)

const maxFileSize = 1 << 20

// readTokenFile returns a projected service account token, and the bytes of its
// file, which may have white space around the token.
func readTokenFile(path string) (token string, raw []byte, e *Error) {
	if isJWT(path) {
		return "", nil, misconfigured("the token file's setting holds a token, and not a path", "write the token to a file, and name that")
	}
	raw, e = readFile("the token file", path)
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

// isJWT reports whether a setting looks like a token, and so must not be shown.
func isJWT(text string) bool { return strings.HasPrefix(text, "eyJ") && strings.Count(text, ".") == 2 }

// readFile reads a file of credentials. If this user may not, it says who may.
func readFile(what, path string) ([]byte, *Error) {
	data, err := files.Read(path, maxFileSize)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, misconfigured(fmt.Sprintf("uid %d may not read %s %s (%s)", os.Geteuid(), what, path, fileAccess(path)),
			"set securityContext.fsGroup on the pod, which makes its volumes readable to that group; running as root is not needed")
	case err != nil:
		return nil, misconfigured(what+": "+err.Error(), "check the path, and that its volume is mounted in this container")
	}
	return data, nil
}

// fileAccess describes a file's owner and mode.
func fileAccess(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "a directory above it is closed"
	}
	return fmt.Sprintf("%smode %04o", fileOwner(info), info.Mode().Perm())
}
