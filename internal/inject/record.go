package inject

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// recordVersion is the format of the record, which is stored in clusters.
const recordVersion = 1

// A podRecord says which parts of a template are ours. Names alone cannot:
// a user may have set HTTP_PROXY first, and to the very same value.
type podRecord struct {
	Version        int                        `json:"version"`
	Containers     map[string]containerRecord `json:"containers,omitempty"`
	Volumes        []string                   `json:"volumes,omitempty"`
	InitContainers []string                   `json:"initContainers,omitempty"`
}

// A containerRecord says which variables and mounts of one container are
// ours.
type containerRecord struct {
	Env     map[string]string `json:"env,omitempty"`     // name to fingerprint
	EnvFrom string            `json:"envFrom,omitempty"` // the Secret of defaults
	Mounts  map[string]string `json:"mounts,omitempty"`  // volume to path
}

// readRecord returns a template's record, which is empty if it was never
// injected.
func readRecord(annotations map[string]string) (podRecord, error) {
	var record podRecord
	text, ok := annotations[RecordAnnotation]
	if !ok {
		return record, nil
	}
	if len(text) > maxRecord {
		return record, errRecordTooLong
	}
	// Unmarshal fills in the version even if a later format's other fields do not fit.
	err := json.Unmarshal([]byte(text), &record)
	switch {
	case record.Version > recordVersion:
		return record, fmt.Errorf("its annotation %s has format %d, and this release reads format %d; "+
			"upgrade, or start from a fresh template", RecordAnnotation, record.Version, recordVersion)
	case err != nil || record.Version < 1:
		return record, fmt.Errorf("its annotation %s is damaged; start from a fresh template", RecordAnnotation)
	}
	return record, nil
}

// Variables returns the names that the record in a pod's annotations lists for a
// container. A record that cannot be read lists none; [Plan.Apply] reports it.
func Variables(annotations map[string]string, container string) []string {
	record, err := readRecord(annotations)
	if err != nil {
		return nil
	}
	return slices.Collect(maps.Keys(record.Containers[container].Env))
}

// annotate stores the record and the revision in a template. If the template
// has nothing of ours, it removes both and leaves no trace.
func (r podRecord) annotate(template *corev1.PodTemplateSpec, revision string) error {
	if len(r.Containers)+len(r.Volumes) == 0 {
		had := len(template.Annotations)
		delete(template.Annotations, RecordAnnotation)
		delete(template.Annotations, RevisionAnnotation)
		if had > 0 && len(template.Annotations) == 0 {
			template.Annotations = nil
		}
		return nil
	}
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if len(text) > maxRecord {
		return errRecordTooLong
	}
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, RecordAnnotation, string(text))
	delete(template.Annotations, RevisionAnnotation)
	if revision != "" {
		template.Annotations[RevisionAnnotation] = revision
	}
	return nil
}

// hasVariable reports whether v is one that we set, and nobody has edited
// since. Java's options are marked in the value, and need no record.
func (c containerRecord) hasVariable(v corev1.EnvVar) bool {
	if isInjectedJavaVariable(v) {
		return true
	}
	recorded := c.Env[v.Name]
	return recorded != "" && recorded == fingerprint(v)
}

func (c containerRecord) hasMount(m corev1.VolumeMount) bool {
	path, ok := c.Mounts[m.Name]
	return ok && path == m.MountPath
}

// fingerprint returns a hash of a variable's value, by which a later
// edit shows. A plain hash will do, since it covers only text that is in the
// template. It is "" for a form that we never write.
func fingerprint(v corev1.EnvVar) string {
	text := "value:" + v.Value
	switch from := v.ValueFrom; {
	case from == nil:
	case from.SecretKeyRef != nil:
		text = "secret:" + from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key
	case from.FieldRef != nil:
		text = "field:" + from.FieldRef.FieldPath
	default:
		return ""
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
