package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/wayout/wayout/internal/proxykeys"
	"github.com/wayout/wayout/internal/sidecar"
)

// settingKeys are the keys of the settings, but for the names of variables.
var settingKeys = append(proxykeys.Keys(), sidecar.Krb5ConfKey, sidecar.KeytabKey)

// An UnreadKeysError is the warning that a dedicated [Source] has keys which are no
// settings. A new password under a misspelt key would otherwise leave the old one in use.
type UnreadKeysError struct {
	Object Object
	Keys   []string
}

func (e UnreadKeysError) Error() string {
	return fmt.Sprintf("the settings apply, but nothing reads %s in %v; its keys may be %s",
		strings.Join(e.Keys, " or "), e.Object, strings.Join(settingKeys, ", "))
}

// checkUnreadKeys returns an [UnreadKeysError], or nil.
func checkUnreadKeys(source Source, data map[string]string) error {
	if !source.Dedicated {
		return nil
	}
	unread := slices.DeleteFunc(slices.Sorted(maps.Keys(data)), func(key string) bool {
		// A read has failed already if such a key is not a variable's name.
		return slices.Contains(settingKeys, key) || strings.HasSuffix(strings.ToLower(key), "_proxy")
	})
	if len(unread) == 0 {
		return nil
	}
	return UnreadKeysError{source.Object, unread}
}
