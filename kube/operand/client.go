package operand

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/wayout/wayout/internal/fault"
	"github.com/wayout/wayout/kube"
	"github.com/wayout/wayout/proxy"
)

// ClientOptions adjust [NewClient]. The zero value works.
type ClientOptions struct {
	// Scheme gives the kind of a typed object whose TypeMeta is empty. The
	// default is client-go's.
	Scheme *runtime.Scheme

	// Mapper finds a kind's resource. The default asks the API server on first
	// use, and again for a kind it does not know, so that new CRDs are found.
	Mapper meta.RESTMapper

	// Reserved reports names that something else manages, even while they are
	// free. It adds to the names listed at [ErrReserved].
	Reserved func(Ref) bool

	// UndoAdditions reports whether Apply removes what a field manager has
	// added to our object, outside metadata and status. The default says yes
	// to kubectl and oc, except for their rollout command, and to a web
	// browser, and no to controllers. It leaves whatever anyone has added to a
	// Secret or a ConfigMap; a function of your own decides for those too.
	//
	// An addition stays if a webhook made it, or if it was written in another API
	// version. One that excludes a field of yours, such as value beside your
	// valueFrom, makes the apply fail as invalid until it is removed.
	UndoAdditions func(manager string) bool

	// Cache, if set, reads an object from the operator's cache, such as that of a
	// controller-runtime manager. An apply that has nothing to do then sends no request.
	//
	// The Client only checks that the cache has the version that it last saw, and
	// otherwise asks the API server, as it does after a second with no answer. So the
	// cache may lag, lack the object or fail, and need not copy it. Another's edit is
	// repaired once the cache has it, so reconcile on this cache's events.
	// into has the Go type of the object that is being applied.
	Cache func(ctx context.Context, key types.NamespacedName, into Object) error

	// Dynamic, if set, makes every request, and the rest.Config is unused and
	// may be nil. It needs a Mapper, and must do server-side apply, which
	// client-go's dynamic fake does not; package operandtest has one that does.
	Dynamic dynamic.Interface
}

// A Client writes objects as one [Owner], and never changes or removes an
// object of another owner, or of none. It is safe for concurrent use. Keep it
// for the life of the process, so that it can report [Restored] and skip writes
// that would change nothing.
//
// An apply needs the RBAC verbs get, create and patch. [Client.Delete] needs get and
// delete, and [Client.Prune] list too. Each update and delete carries the UID and
// resourceVersion that were checked, and is tried up to 12 times on a conflict.
//
// The API server's errors are wrapped, so apierrors.IsForbidden works. For a Secret they
// give only the code and the fields at fault, since a webhook may quote the data.
type Client struct {
	owner    Owner
	ownerID  string
	options  ClientOptions
	metadata metadata.Interface // nil with ClientOptions.Dynamic
	dryRun   []string           // as in the API's options: empty, or metav1.DryRunAll
	memory   *clientMemory
}

// A clientMemory holds, by Ref, what is known of each object that was applied, and not deleted since.
type clientMemory struct {
	applied      sync.Map // its applyRecord
	settled      sync.Map // its settlement
	revisionKeys sync.Map // a companion's random key
}

// NewClient returns a Client for owner. It sends nothing, and does not change
// config, which may come from [kube.Configure].
//
// The User-Agent is that of [kube.Options], followed by the instance and the
// owner's id, so that an audit log tells any two owners apart:
//
//	op/v1.2.0 (linux/amd64) component/ingress instance/shop owner/ID
func NewClient(config *rest.Config, owner Owner, options ClientOptions) (*Client, error) {
	options.Scheme = cmp.Or(options.Scheme, clientscheme.Scheme)
	c := &Client{owner: owner, ownerID: owner.id(), options: options, memory: new(clientMemory)}
	switch {
	case config == nil && options.Dynamic == nil:
		return nil, fault.Errorf("the rest.Config is nil")
	case owner.Program == "":
		return nil, fault.Errorf("the Owner needs a Program")
	case options.Dynamic == nil:
		if err := c.connect(config); err != nil {
			return nil, err
		}
	case options.Mapper == nil:
		return nil, fault.Errorf("ClientOptions.Dynamic needs a Mapper")
	}
	return c, nil
}

// DryRun returns a Client that reports what c would do, and changes nothing.
// The API server checks each write as if it were real, so it needs the same
// permissions.
//
// It cannot remove what a real apply would take from others, by an adoption or
// by [ClientOptions.UndoAdditions]. Those fields are still in the result, and if
// one excludes a field of yours, the dry run alone is refused as invalid.
func (c *Client) DryRun() *Client {
	dry := *c
	dry.dryRun = []string{metav1.DryRunAll}
	return &dry
}

func (c *Client) isDryRun() bool { return len(c.dryRun) > 0 }

// connect makes the API clients, and the Mapper if it is nil, from config.
func (c *Client) connect(config *rest.Config) error {
	agent, err := ownerUserAgent(config.UserAgent, c.owner)
	if err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.UserAgent = agent
	keepManagedFields(config)
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return fault.Errorf("%w", err)
	}
	c.options.Dynamic, err = dynamic.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return fault.Errorf("%w", err)
	}
	c.metadata, err = metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return fault.Errorf("%w", err)
	}
	if c.options.Mapper == nil {
		// Discovery takes no context, so it needs a limit of its own.
		limited := *httpClient
		limited.Timeout = cmp.Or(limited.Timeout, 30*time.Second)
		kinds, err := discovery.NewDiscoveryClientForConfigAndClient(config, &limited)
		if err != nil {
			return fault.Errorf("%w", err)
		}
		c.options.Mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(kinds))
	}
	return nil
}

// keepManagedFields turns off DropManagedFields, since ownership and repairs
// depend on that field. It goes by name, as client-go has it only from v0.38.
func keepManagedFields(config *rest.Config) {
	if drop := reflect.ValueOf(config).Elem().FieldByName("DropManagedFields"); drop.IsValid() {
		drop.SetBool(false)
	}
}

// notInUserAgent matches a character that [kube.Options] refuses in a name.
var notInUserAgent = regexp.MustCompile(`[^A-Za-z0-9._+~-]`)

// ownerUserAgent returns the User-Agent that [NewClient] describes, given the
// one that the config has.
func ownerUserAgent(existing string, owner Owner) (string, error) {
	token := func(s string) string { return notInUserAgent.ReplaceAllString(s[:min(len(s), 63)], "-") }
	existing, _, _ = strings.Cut(existing, " component/")
	options := kube.Options{Component: token(owner.Component)}
	// A User-Agent that names the program already may know its version too.
	if program := token(owner.Program); !strings.HasPrefix(existing, program+"/") {
		options.Program = program
	}
	// Configure has the one copy of the format. The rest of its result is unused.
	named, err := kube.Configure(&rest.Config{UserAgent: existing}, new(proxy.Router), options)
	if err != nil {
		return "", err
	}
	agent := named.UserAgent
	if owner.Instance != "" {
		agent += " instance/" + token(owner.Instance)
	}
	return agent + " owner/" + owner.id(), nil
}

// mapping finds a kind's resource. For a kind that the mapper does not know, it
// empties the mapper's cache and asks again, since a CRD may be new.
func (c *Client) mapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, err := c.options.Mapper.RESTMapping(kind, versions...)
	if cache, ok := c.options.Mapper.(meta.ResettableRESTMapper); ok && meta.IsNoMatchError(err) {
		cache.Reset()
		return cache.RESTMapping(kind, versions...)
	}
	return mapping, err
}

// conflictBackoff gives twelve attempts in under a second. Its jitter makes two
// writers fall out of step.
var conflictBackoff = wait.Backoff{Steps: 12, Duration: time.Millisecond, Factor: 1.6, Jitter: 2}

// retryOnConflict runs a read, check and write again for as long as the write
// finds that the object changed after the read. It differs from client-go's
// retry.RetryOnConflict in that ctx can end it.
func retryOnConflict(ctx context.Context, attempt func() error) error {
	var last error
	gaveUp := wait.ExponentialBackoffWithContext(ctx, conflictBackoff, func(context.Context) (bool, error) {
		last = attempt()
		return !apierrors.IsConflict(last) && !apierrors.IsAlreadyExists(last), nil
	})
	if gaveUp != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return last
}

// wrapError says what was being done to which object. A [*ConflictError] says
// that itself, and is returned as it is.
func wrapError(verb string, ref Ref, err error) error {
	if errors.As(err, new(*ConflictError)) {
		return err
	}
	return fault.Errorf("%s %s: %w", verb, ref, err)
}
