package operand

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

func (r Ref) isSecret() bool { return r.Group == "" && r.Kind == "Secret" }

// foldStringData moves a Secret's stringData into its data, as the API server
// would. Left to the server, the keys under data would have no manager, and
// could never be dropped.
func foldStringData(secret *unstructured.Unstructured) error {
	// The errors of these two calls quote the value, so they are not passed on.
	data, _, dataErr := unstructured.NestedStringMap(secret.Object, "data")
	plain, _, plainErr := unstructured.NestedStringMap(secret.Object, "stringData")
	if dataErr != nil || plainErr != nil {
		return errors.New("its data and stringData must be maps of strings")
	}
	folded := map[string]any{}
	for key, value := range data {
		raw, err := base64.StdEncoding.DecodeString(value)
		if err != nil {
			return fmt.Errorf("its data under %q is not base64", key)
		}
		folded[key] = base64.StdEncoding.EncodeToString(raw)
	}
	for key, value := range plain {
		folded[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	delete(secret.Object, "stringData")
	delete(secret.Object, "data")
	if len(folded) > 0 {
		secret.Object["data"] = folded
	}
	return nil
}

// withoutSecretValues returns a Secret with only the keys of its data, which is
// safe to hash. Metadata travels further than data, and a hash of a password
// lets its reader test guesses.
func withoutSecretValues(secret *unstructured.Unstructured) map[string]any {
	public := maps.Clone(secret.Object)
	public["data"] = slices.Sorted(maps.Keys(keysIn(secret, "data")))
	return public
}

// rotatesSecret reports whether desired gives a Secret a new value, which the
// digest cannot show. A value that we still manage is the one we last applied.
func (c *Client) rotatesSecret(desired, live *unstructured.Unstructured) bool {
	if !refOf(desired).isSecret() {
		return false
	}
	want, have := keysIn(desired, "data"), keysIn(live, "data")
	ours, err := decodeFields(c.ourEntry(live))
	return err == nil && slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool {
		return want[key] != have[key] && ours.Has(fieldpath.MakePathOrDie("data", key))
	})
}

// harmlessRefusals matches those of the API server's usual words that hold no
// value, and so may be repeated.
var harmlessRefusals = regexp.MustCompile(`cannot \w+ resource "secrets" in API group "" in the namespace "[a-z0-9-]+"` +
	`|namespaces "[a-z0-9-]+" not found|because it is being terminated|exceeded quota|the object has been modified`)

// withholdSecret rewords the refusal of a write to a Secret, since validation
// and webhooks may quote its data in any encoding. The code, the reason and
// the fields at fault survive, for apierrors and for people.
func withholdSecret(ref Ref, err error) error {
	var refusal apierrors.APIStatus
	if !ref.isSecret() || !errors.As(err, &refusal) {
		return err
	}
	status := refusal.Status()
	message := fmt.Sprintf("the API server answered %d %s", status.Code, http.StatusText(int(status.Code)))
	if words := harmlessRefusals.FindString(status.Message); words != "" {
		message += ": " + words
	}
	details := &metav1.StatusDetails{Kind: "secrets", Name: ref.Name}
	if status.Details != nil {
		details.RetryAfterSeconds = status.Details.RetryAfterSeconds
		for _, cause := range status.Details.Causes {
			details.Causes = append(details.Causes, metav1.StatusCause{Type: cause.Type, Field: cause.Field})
			if cause.Field != "" {
				message += fmt.Sprintf(", %s at %s", cause.Type, cause.Field)
			}
		}
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: status.Code, Reason: status.Reason, Details: details,
		Message: message + " (its full text is withheld, as it may quote the Secret)",
	}}
}
