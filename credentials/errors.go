package credentials

import "fmt"

// A ConfigError says why a config was refused. It does not know the file's
// name, which a caller that has one should add.
type ConfigError struct {
	Line   int    // counted from 1; 0 when the line is not known
	Reason string // for people; names fields and entries, and never quotes a secret
}

func (e *ConfigError) Error() string {
	if e.Line == 0 {
		return "cloud config: " + e.Reason
	}
	return fmt.Sprintf("cloud config, line %d: %s", e.Line, e.Reason)
}

// A SecretError says why a Secret was refused.
type SecretError struct {
	Source string   // where it was read from
	Keys   []string // the keys that are missing, in conflict or unusable
	Reason string   // for people; names the keys and never quotes a value
}

func missingKey(key string) error {
	return &SecretError{Keys: []string{key}, Reason: key + " is missing or empty"}
}

func (e *SecretError) Error() string {
	return fmt.Sprintf("credentials from %s: %s", e.Source, e.Reason)
}
