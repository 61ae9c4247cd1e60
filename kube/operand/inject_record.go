package operand

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// These, and the record's format, are stored in clusters.
const (
	injectRecordAnnotation   = "wayout.dev/injected"
	injectRevisionAnnotation = "wayout.dev/revision"
	injectRecordVersion      = 1
)

// An injectRecord says which parts of a template are ours. Names alone cannot:
// a user may have set HTTP_PROXY first, and to the very same value.
type injectRecord struct {
	Version        int                          `json:"version"`
	Containers     map[string]injectedContainer `json:"containers,omitempty"`
	Volumes        []string                     `json:"volumes,omitempty"`
	InitContainers []string                     `json:"initContainers,omitempty"`
}

// An injectedContainer says which variables and mounts of one container are
// ours.
type injectedContainer struct {
	Env    map[string]string `json:"env,omitempty"`    // name to fingerprint
	Mounts map[string]string `json:"mounts,omitempty"` // volume to path
}

// readInjectRecord returns a template's record, which is empty if it was never
// injected.
func readInjectRecord(template *corev1.PodTemplateSpec) (injectRecord, error) {
	var record injectRecord
	text, ok := template.Annotations[injectRecordAnnotation]
	if !ok {
		return record, nil
	}
	// Unmarshal fills in the version even if a later format's other fields do not fit.
	err := json.Unmarshal([]byte(text), &record)
	switch {
	case record.Version > injectRecordVersion:
		return record, fmt.Errorf("its annotation %s has format %d, and this release reads format %d; upgrade, or start from a fresh template", injectRecordAnnotation, record.Version, injectRecordVersion)
	case err != nil || record.Version < 1:
		return record, fmt.Errorf("its annotation %s is damaged; start from a fresh template", injectRecordAnnotation)
	}
	return record, nil
}

// annotate stores the record and the revision in a template. If the template
// has nothing of ours, it removes both and leaves no trace.
func (r injectRecord) annotate(template *corev1.PodTemplateSpec, revision string) error {
	if len(r.Containers)+len(r.Volumes) == 0 {
		had := len(template.Annotations)
		delete(template.Annotations, injectRecordAnnotation)
		delete(template.Annotations, injectRevisionAnnotation)
		if had > 0 && len(template.Annotations) == 0 {
			template.Annotations = nil
		}
		return nil
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, injectRecordAnnotation, string(text))
	if revision == "" {
		delete(template.Annotations, injectRevisionAnnotation)
	} else {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, injectRevisionAnnotation, revision)
	}
	return nil
}

// hasVariable reports whether v is one that we set, and nobody has edited
// since. Java's options are marked in the value, and need no record.
func (c injectedContainer) hasVariable(v corev1.EnvVar) bool {
	if isInjectedJavaVariable(v) {
		return true
	}
	recorded := c.Env[v.Name]
	return recorded != "" && recorded == variableFingerprint(v)
}

func (c injectedContainer) hasMount(m corev1.VolumeMount) bool {
	path, ok := c.Mounts[m.Name]
	return ok && path == m.MountPath
}

// variableFingerprint returns a hash of a variable's value, by which a later
// edit shows. A plain hash will do, since it covers only text that is in the
// template. It is "" for a form that we never write.
func variableFingerprint(v corev1.EnvVar) string {
	text := "value:" + v.Value
	if v.ValueFrom != nil {
		ref := v.ValueFrom.SecretKeyRef
		if ref == nil {
			return ""
		}
		text = "secret:" + ref.Name + "/" + ref.Key
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
