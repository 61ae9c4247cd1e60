package inject

import (
	"slices"
	"strconv"
	"strings"

	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/wayout/wayout/cmd/kubectl-wayout/internal/podinject"
)

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// stepsOf returns the keys and indexes of a JSON pointer.
func stepsOf(pointer string) []string {
	steps := strings.Split(pointer, "/")[1:]
	for i, step := range steps {
		steps[i] = pointerUnescaper.Replace(step)
	}
	return steps
}

// patchValue is [tree.apply] for decoded JSON, which has no aliases to get wrong. It changes a map
// in place, and returns what takes the place of old. A library would encode the whole document again at each depth.
func patchValue(old any, op string, steps []string, text []byte) (_ any, err error) {
	if len(steps) == 0 {
		var value any
		err = kubejson.Unmarshal(text, &value)
		return value, err
	}
	step, rest := steps[0], steps[1:]
	removes, adds := len(rest) == 0 && op == podinject.Remove, len(rest) == 0 && op == podinject.Add
	switch parent := old.(type) {
	case map[string]any:
		if removes {
			delete(parent, step)
		} else {
			parent[step], err = patchValue(parent[step], op, rest, text)
		}
		return parent, err
	case []any:
		i, err := strconv.Atoi(step)
		if err == nil && adds && i <= len(parent) {
			parent = slices.Insert(parent, i, nil)
		}
		switch {
		case err != nil || i >= len(parent):
			return nil, errAmbiguous
		case removes:
			return slices.Delete(parent, i, i+1), nil
		}
		parent[i], err = patchValue(parent[i], op, rest, text)
		return parent, err
	}
	return nil, errAmbiguous
}
