package podinject

import (
	"cmp"
	"encoding/json"
	"fmt"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/cluster"
	"github.com/wayout/wayout/internal/inject"
)

// maxValues is room for some 30,000 variables.
const maxValues = 100_000

// An Outline tells what a pod will take to decode, which its length does not: three
// bytes of JSON can stand for a struct of 400.
type Outline struct {
	Values     int // fields and items of lists, apart from managedFields
	Containers int

	template []byte
	optedOut bool // which must work for a pod of any size
}

// Measure returns the outline of the JSON of a Pod or of a pod template, and takes no more memory than that has.
func Measure(template []byte) Outline {
	var outline struct {
		Metadata struct {
			ManagedFields json.RawMessage `json:"managedFields"`
			Labels        struct {
				Inject string `json:"wayout.dev/inject"`
			} `json:"labels"`
		} `json:"metadata"`
		Spec struct {
			Containers     []struct{} `json:"containers"`
			InitContainers []struct{} `json:"initContainers"`
		} `json:"spec"`
	}
	_ = kubejson.Unmarshal(template, &outline) // Read reports what is malformed
	return Outline{
		Values:     countValues(template) - countValues(outline.Metadata.ManagedFields),
		Containers: len(outline.Spec.Containers) + len(outline.Spec.InitContainers),
		template:   template,
		optedOut:   outline.Metadata.Labels.Inject == cluster.Disabled,
	}
}

// check refuses a pod that is too large to decode. [inject.Plan.Apply] has the other limits.
func (o Outline) check() error {
	if o.Values <= maxValues {
		return nil
	}
	return TooLargeError{cmp.Or(inject.CheckContainers(o.Containers),
		fmt.Errorf("it has %d fields and items of lists, and the limit is %d", o.Values, maxValues))}
}

// A TooLargeError says which limit kept a pod from being read.
type TooLargeError struct{ error }

// countValues counts the commas and opening brackets outside strings.
func countValues(text []byte) (count int) {
	inString := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case !inString && (c == ',' || c == '[' || c == '{'):
			count++
		}
	}
	return count
}
