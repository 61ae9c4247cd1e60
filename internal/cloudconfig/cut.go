package cloudconfig

import (
	"fmt"
	"slices"

	"github.com/wayout/wayout/internal/edit"
)

// secretFields are the INI fields of OpenStack and vSphere that hold a secret.
var secretFields = []string{"password", "trustee-password", "application-credential-secret", "token", VSphereSessionToken}

// cutSecrets returns the secrets of an INI config that a comment may have cut short.
func cutSecrets(doc edit.Document) []edit.CutValue {
	return slices.DeleteFunc(edit.CutValues(doc), func(v edit.CutValue) bool { return !slices.Contains(secretFields, v.Name) })
}

// CutSecretWarnings describes the secrets of an INI config that a comment may have
// cut short, in any section, for a merge. It shows no part of them.
func CutSecretWarnings(doc edit.Document) []string {
	const most = 10
	var warnings []string
	for i, v := range cutSecrets(doc) {
		if i == most {
			return append(warnings, "later lines have more secrets that a comment touches")
		}
		warnings = append(warnings, describeCut(v)+", and a comment stays in the file when the value is replaced")
	}
	return warnings
}

// describeCut says what became of a value and how to keep it whole.
func describeCut(v edit.CutValue) string {
	return fmt.Sprintf(`the %s on line %d has ";" or "#" outside quotes, so the rest of the line is a comment; `+
		`such a value needs double quotes`, v.Name, v.Line)
}
