package operand

import (
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/proxy"
	"github.com/wayout/wayout/proxy/dialect"
)

// InjectOptions adjust [Inject]. The zero value gives every container the
// proxy variables and the extra CAs.
type InjectOptions struct {
	// Containers names the containers and init containers to inject. Empty
	// means all of them.
	Containers []string

	// Runtime is the client that the variables are written for. Empty gives
	// the usual syntax of names, addresses and CIDRs, which Go reads in full.
	Runtime dialect.Runtime

	// Dialect gives the targets that matter, for a runtime that cannot
	// express every entry. The API server is always one of them.
	Dialect dialect.Options

	// CA says how the rules' TrustedCA reaches the containers. Use
	// [CAEverywhere] unless they run only Go or Node.
	CA CAMode

	// Merge, if set, adds an init container that runs "wayout merge".
	Merge *MergeOptions

	// TakeOver makes HTTP_PROXY, HTTPS_PROXY and NO_PROXY, in any letter case,
	// follow the rules in the injected containers, whoever set them. It is for
	// an operator that used to set them itself, and may stay on.
	TakeOver bool
}

// A CAMode says how [Inject] passes on the rules' TrustedCA. Without a
// TrustedCA, no mode changes what the containers trust.
type CAMode string

const (
	// CAAdd is the default, and trusts the bundle beside the image's roots. Of
	// the known runtimes only Go and Node can be told so; for the others, the
	// bundle is mounted and is reported as an omission.
	CAAdd CAMode = ""

	// CAEverywhere makes every common runtime trust the bundle and the public
	// roots, which are Mozilla's and take the place of the image's. With or
	// without a bundle, it also gives the route to Java and Node, which ignore
	// the proxy variables. Java's options go before a container's own
	// JAVA_TOOL_OPTIONS, and never have the proxy's password.
	CAEverywhere CAMode = "everywhere"

	// CAReplace trusts the bundle in place of the image's roots, and mounts it
	// where OpenShift does. It is for a bundle that has the public roots too,
	// as OpenShift's has.
	CAReplace CAMode = "replace"

	// CASkip leaves the containers' trust alone.
	CASkip CAMode = "skip"
)

// MergeOptions describe the init container that merges credentials into a
// cloud config. Its objects are given with their data, so that a change
// restarts the pods. It prints, logs and marshals without that data.
type MergeOptions struct {
	// Image has the wayout command as its entry point. It is required.
	Image string

	// Cloud is the value of --cloud. Empty leaves the flag out, which means
	// Azure, or the cloud that Args define with --map.
	Cloud string

	// Exactly one of ConfigMap and ConfigSecret holds the config.
	ConfigMap    *corev1.ConfigMap
	ConfigSecret *corev1.Secret

	// ConfigKey is the config's key, and the name of the merged file. Empty
	// means "cloud.conf".
	ConfigKey string

	// Credentials is the cloud's Secret. It is required.
	Credentials *corev1.Secret

	// MountPath is the directory in which containers find the merged file.
	// Empty means "/etc/wayout/merged".
	MountPath string

	// Containers names those that see the merged file. Empty means the same
	// as InjectOptions.Containers.
	Containers []string

	// Args are further flags for "wayout merge", taken literally.
	Args []string

	// RunAsUser is the init container's user. Zero leaves that to the pod, the
	// platform or the image, one of which must give a number other than root's.
	// In a pod that runs as root, zero means 65532.
	RunAsUser int64
}

// String names the image and the credentials.
func (m MergeOptions) String() string {
	return fmt.Sprintf("merge of Secret %q by image %q", inject.SecretName(m.Credentials), m.Image)
}

// MarshalText gives [MergeOptions.String].
func (m MergeOptions) MarshalText() ([]byte, error) { return []byte(m.String()), nil }

// ErrCompanionNeeded is wrapped when [Inject] is given no companion Secret, and
// there is a proxy's login, a CA or a merge.
var ErrCompanionNeeded = inject.ErrCompanionNeeded

// An Injection is what goes with an injected template. It prints, logs and
// marshals without the Secret's data.
type Injection struct {
	// Secret is the companion Secret as it should now be. Apply it before the
	// workload. It is nil only if the companion was.
	Secret *corev1.Secret

	// Omissions are the settings that the containers cannot be told. Log them.
	// Their codes are those of [dialect.Translate], and Inject's own:
	//
	//   - "trusted-ca-unsupported" ([dialect.OmissionTrustedCA]): a client
	//     cannot be told to trust the mounted CAs.
	//   - "variable-overridden": a container keeps a variable of its own, whose
	//     value the settings do not give. Entry is "container/VARIABLE".
	//   - "proxy-unsupported": Java cannot use this kind of proxy.
	//   - "java-route-withheld": Java gets no proxy in the container that Entry
	//     names, which has proxy variables of its own.
	//   - "java-options-moved": Java's options are in JDK_JAVA_OPTIONS, which
	//     Java 8 ignores. Entry is "container/JAVA_TOOL_OPTIONS".
	Omissions []dialect.Omission
}

// UpdateCompanion gives the stored companion the data of [Injection.Secret], for a
// client that updates whole objects. It removes the keys that injection no longer
// needs, and keeps those that others have added. An apply needs no such step.
func (i Injection) UpdateCompanion(companion *corev1.Secret) {
	if i.Secret == nil {
		return // there is no companion
	}
	data := maps.Collect(maps.All(companion.Data))
	maps.DeleteFunc(data, func(key string, _ []byte) bool { return inject.IsCompanionKey(key) })
	maps.Copy(data, i.Secret.Data)
	companion.Data = data
}

// String names the Secret and the omissions.
func (i Injection) String() string {
	return fmt.Sprintf("Secret %q, omissions %v", inject.SecretName(i.Secret), i.Omissions)
}

// MarshalText gives [Injection.String].
func (i Injection) MarshalText() ([]byte, error) { return []byte(i.String()), nil }

// Inject makes a pod template follow rules. It makes no API calls, and on an
// error it leaves the template as it was.
//
// The companion Secret holds what must not be in the template. Pass it as it is
// in the cluster, or with just a namespace and a name if it does not exist yet.
// It is not changed. Without its data a new random key is made, which restarts
// the pods, so do not read it from a cache. Give each template its own, except
// that those injected with [CAEverywhere] and the same rules and Runtime may
// share one.
//
// The companion may be nil while the proxy has no login, and there is no CA to
// pass on and no merge. Otherwise the error wraps [ErrCompanionNeeded].
//
// The template may be fresh or already injected. Injecting twice changes
// nothing, and what rules and options no longer ask for is removed. A variable
// that someone else has set or edited is left alone, in both letter cases, and
// is an omission if its value differs, unless [InjectOptions.TakeOver] is set.
// The pods restart when the settings, CAs or credentials change.
//
// A template with more than 1,000 containers is an error, as is one whose injected
// variables or record would be too large for the API server.
// docs/injection.md in the repository lists all that is stored.
func Inject(template *corev1.PodTemplateSpec, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (Injection, error) {
	if template == nil {
		return Injection{}, injectError(errors.New("it is nil"))
	}
	if companion != nil && (companion.Name == "" || companion.Namespace == "") {
		return Injection{}, injectError(errors.New("the companion Secret needs a namespace and a name"))
	}
	plan, err := inject.NewPlan(rules, inject.Options{
		Containers: options.Containers, Runtime: options.Runtime, Dialect: options.Dialect,
		CA: inject.CAMode(options.CA), Merge: (*inject.Merge)(options.Merge), TakeOver: options.TakeOver,
	})
	if err != nil {
		return Injection{}, injectError(err)
	}
	result, err := plan.Apply(template, companion, nil)
	if err != nil {
		return Injection{}, injectError(err)
	}
	injection := Injection{Secret: result.Secret}
	for _, omission := range result.Omissions {
		injection.Omissions = append(injection.Omissions, omission.WithAdvice())
	}
	return injection, nil
}

func injectError(err error) error { return fmt.Errorf("injecting the pod template: %w", err) }
