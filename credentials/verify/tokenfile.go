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

// readTokenFile returns a projected service account token.
func readTokenFile(path string) (string, *Error) {
	data, err := files.Read(path, 1<<20)
	token := strings.TrimSpace(string(data))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return "", failure(Misconfigured, "", "", fmt.Sprintf("user %d may not read the token file %s", os.Geteuid(), path), "set the pod's securityContext.fsGroup")
	case err != nil:
		return "", failure(Misconfigured, "", "", "the token file: "+err.Error(), "mount a projected service account token there")
	case token == "" || !httpguts.ValidHeaderFieldValue(token):
		return "", failure(Misconfigured, "", "", "the token file "+path+" is empty, or holds more than a token", "mount a projected service account token there")
	}
	return token, nil
}
