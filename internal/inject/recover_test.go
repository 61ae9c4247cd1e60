package inject_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
)

func TestAVariableThatReadsTheCompanionIsTakenBackWithNoRecord(t *testing.T) {
	for _, tt := range []struct {
		name, key string
		stays     bool
	}{
		{"https_proxy", "https_proxy", false},
		{"all_proxy", "all_proxy", false},
		{"ALL_PROXY", "all_proxy", false},
		{"TOKEN", "token", true},
		{"MINE", "all_proxy", true},
	} {
		c := plainInjectCall()
		ref := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: c.companion.Name}, Key: tt.key}
		c.main().Env = []corev1.EnvVar{{Name: tt.name, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: ref}}}
		c.turnOff(t)
		if diff := cmp.Diff(tt.stays, len(c.main().Env) == 1); diff != "" {
			t.Errorf("%s stays (-want +got):\n%s", tt.name, diff)
		}
	}
}
