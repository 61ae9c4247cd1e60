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

// InjectOptions adjust [Inject]. The zero value gives every container the proxy and
// the extra CAs, in the variables that each common runtime reads.
type InjectOptions struct {
	// Relay, if set, adds a sidecar that carries every call by the right route, with
	// any login. Variables alone cannot say as much, so set it where you can;
	// see [RelayFor].
	Relay *RelayOptions

	// Containers names the containers and init containers to inject. Empty
	// means all of them.
	Containers []string

	// Runtime names the one client that the containers run, and gives them only
	// what that reads. Empty serves them all.
	Runtime dialect.Runtime

	// Dialect gives the targets that matter, for a runtime that cannot
	// express every entry. The API server is always one of them.
	Dialect dialect.Options

	// Services are those that the containers call as NAME or NAME.NAMESPACE, which
	// no suffix covers. One with no namespace is in the companion's. The relay
	// needs none, since it asks the cluster's DNS.
	Services []corev1.Service

	// CA says how the rules' TrustedCA reaches the containers. Empty means
	// [CAEverywhere], or [CAAdd] if there is a Runtime.
	CA CAMode

	// Merge, if set, adds an init container that runs "wayout merge".
	Merge *MergeOptions

	// TakeOver makes HTTP_PROXY, HTTPS_PROXY and NO_PROXY, in any letter case,
	// follow the rules in the injected containers, whoever set them. It is for
	// an operator that used to set them itself, and may stay on.
	// The pods restart at most once, but nobody can then give such a container a
	// proxy of its own. Set it too if you replace a stored template's annotations
	// and keep its containers, since the annotations record what was injected.
	//
	// An apply cannot remove what another field manager has set. So keep the manager
	// that applied the variables, or write the workload with [Client.Adopt]. If the
	// cluster has no proxy and the workload still names one, Adopt also needs that
	// manager in [ClientOptions.UndoAdditions].
	TakeOver bool
}

// A CAMode says how [Inject] passes on the rules' TrustedCA. Without a
// TrustedCA, no mode changes what the containers trust.
type CAMode string

const (
	// CAAdd is the small form, and trusts the bundle beside the image's roots. It
	// serves Go and Node; for the others, the bundle is mounted and is reported
	// as an omission.
	CAAdd CAMode = "add"

	// CAEverywhere makes every common runtime trust the bundle. A client that
	// can add it to the image's roots does so; requests and Java get Mozilla's in
	// their place. With or without a bundle, it also gives the route to Java and
	// Node, which ignore the proxy variables.
	//
	// The files are in /etc/wayout/ca, and these settings name them:
	//
	//   - SSL_CERT_FILE and SSL_CERT_DIR. Go keeps the image's roots, and urllib those
	//     under hashed names. httpx gets Mozilla's, which are its default.
	//   - CURL_CA_BUNDLE. curl keeps the image's roots if it is built to read
	//     /etc/ssl/certs, as Debian's is and RHEL's is not.
	//   - GIT_SSL_CAPATH, WGETRC and NODE_EXTRA_CA_CERTS, which keep the image's roots.
	//   - REQUESTS_CA_BUNDLE, HTTPLIB2_CA_CERTS, GRPC_DEFAULT_SSL_ROOTS_FILE_PATH and
	//     Java's trust store, which replace them.
	//
	// The relay makes the files, and adds any bundle that the container mounts over its
	// system's. Without the relay they take about 370 KiB of the companion, and a
	// container with such a mount gets no setting that replaces roots.
	//
	// It is the default. To name it also serves Java 8 in full, by JAVA_TOOL_OPTIONS,
	// which hides the image's variable of that name.
	CAEverywhere CAMode = "everywhere"

	// CAReplace trusts the bundle in place of the image's roots, and mounts it
	// where OpenShift does. It is for a bundle that has the public roots too,
	// as OpenShift's has. wget and Java may ignore it.
	CAReplace CAMode = "replace"

	// CASkip leaves the containers' trust alone.
	CASkip CAMode = "skip"
)

// MergeOptions describe the init container that merges credentials into a
// cloud config. Its objects are given with their data, so that a change
// restarts the pods. It prints, logs and marshals without that data.
//
// The merged file is on a memory-backed volume, with mode 0644, so any user in a container
// that mounts it can read it. The init container meets the restricted Pod Security level.
// [Inject] sets its image, arguments, mounts and security context; set other fields, such
// as resources, afterwards.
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
// there is a relay, a proxy's login, a CA or a merge.
var ErrCompanionNeeded = inject.ErrCompanionNeeded

// An Injection is what goes with an injected template. It prints, logs and
// marshals without the Secret's data.
type Injection struct {
	// Secret is the companion Secret as it should now be. Apply it before the
	// workload. It is nil only if the companion was. From the function [Inject] it has
	// no labels or owner references, so add yours each time.
	//
	// Its values over 8 KiB, which are certificates, are shared with other
	// injections. Replace such a value, or use DeepCopy, but do not edit its bytes.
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
	//   - "java-options-moved", "java-8-partial": Java 8 lacks some settings in the
	//     container that Entry names.
	//   - "login-unsupported", "login-needs-relay": only the relay can log in for
	//     Java, or for any client.
	//   - "service-unlisted": a Service's short name goes to the proxy.
	//   - "list-unread": the container runs BusyBox's wget, which reads no list.
	//   - "own-roots-kept": some clients keep to the CAs that the container mounts.
	//   - "env-from-unread": the container's envFrom may be overridden.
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
// error it leaves the template as it was. The rules keep what it works out from
// them, so later calls cost the same with any CA bundle. Calls may be concurrent.
//
// The companion Secret holds what must not be in the template. Pass it as it is
// in the cluster, or with just a namespace and a name if it does not exist yet.
// It is not changed. Give each template its own, except that those with the same
// rules and options may share one, if they have no merge or envFrom and all or none
// get the relay.
//
// The companion may come from a cache that has synced. It holds the random key of the
// annotation that restarts the pods, and a stale copy has the same key. After a miss,
// Inject uses the key that it last saw with these rules, or else the one that this
// process always makes for that name. A key that both the cluster and the process have
// lost restarts the pods once.
//
// The companion may be nil while the proxy has no login, and there is no relay, CA
// or merge. Otherwise the error wraps [ErrCompanionNeeded]. Going from none to a
// companion, or back, restarts the pods once.
//
// The template may be fresh or already injected. Injecting twice changes
// nothing, and what rules and options no longer ask for is removed. A variable
// that someone else has set or edited is left alone, in both letter cases, and
// is an omission if its value differs, unless [InjectOptions.TakeOver] is set.
// A container's own NO_PROXY is joined to the list, and its envFrom wins.
// The pods restart when the CAs or credentials change and, without the relay, when
// any setting does.
//
// Nil or strict rules are an error. So is a template with more than 1,000 containers,
// or one whose injected variables or record would be too large for the API server.
// docs/reference/kubernetes.md#stored-names lists all that is stored.
func Inject(template *corev1.PodTemplateSpec, companion *corev1.Secret, rules *proxy.Rules, options InjectOptions) (Injection, error) {
	if template == nil {
		return Injection{}, injectError(errors.New("it is nil"))
	}
	if companion != nil && (companion.Name == "" || companion.Namespace == "") {
		return Injection{}, injectError(errors.New("the companion Secret needs a namespace and a name"))
	}
	plan, err := inject.NewPlan(rules, options.forEngine())
	if err != nil {
		return Injection{}, injectError(err)
	}
	around := inject.Surroundings{Namespace: template.Namespace}
	if companion != nil {
		around.Namespace = companion.Namespace
	}
	around.Services = make([]inject.Service, len(options.Services))
	for i := range options.Services {
		around.Services[i] = inject.ServiceOf(&options.Services[i])
	}
	result, err := plan.Apply(template, companion, around)
	if err != nil {
		return Injection{}, injectError(err)
	}
	injection := Injection{Secret: result.Secret}
	for _, omission := range result.Omissions {
		injection.Omissions = append(injection.Omissions, omission.WithAdvice())
	}
	return injection, nil
}

func (o InjectOptions) forEngine() inject.Options {
	options := inject.Options{
		Containers: o.Containers, Runtime: o.Runtime, Dialect: o.Dialect,
		CA: inject.CAMode(o.CA), Merge: (*inject.Merge)(o.Merge), TakeOver: o.TakeOver,
	}
	if r := o.Relay; r != nil {
		options.Relay = &inject.Relay{
			Image: r.Image, LoginSecret: r.LoginSecret, Direct: r.Direct, Resources: r.Resources, RunAsUser: r.RunAsUser,
		}
	}
	return options
}

func injectError(err error) error { return fmt.Errorf("injecting the pod template: %w", err) }
