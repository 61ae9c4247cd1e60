package operand

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// An Object is a typed or unstructured object. controller-runtime's client takes one as it is.
type Object interface {
	metav1.Object
	runtime.Object
}

// A settlement says that one version of an object is all that the caller asked for.
// While both stay the same, an apply need not even read the object.
type settlement struct {
	wish    uint64 // the fingerprint of the caller's object
	uid     types.UID
	version string
}

func (s settlement) isOf(live metav1.Object) bool {
	return s.version != "" && s.version == live.GetResourceVersion() && s.uid == live.GetUID()
}

// fingerprintSeed is random, so that nobody can prepare two objects with one fingerprint.
var fingerprintSeed = maphash.MakeSeed()

// fingerprint hashes an object as the caller gave it.
func fingerprint(object runtime.Object) (uint64, error) {
	var hash maphash.Hash
	hash.SetSeed(fingerprintSeed)
	if secret, ok := object.(*corev1.Secret); ok { // its values can be large, and encoding them is slow
		for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
			maphash.WriteComparable(&hash, key)
			maphash.WriteComparable(&hash, maphash.Bytes(fingerprintSeed, secret.Data[key]))
		}
		rest := *secret
		rest.Data = nil
		object = &rest
	}
	err := json.NewEncoder(&hash).Encode(object)
	return hash.Sum64(), err
}

// isSettled reports whether this Client last applied the same object, and the cluster's
// copy has not changed since. Any doubt, be it an error, is left to a full apply.
func (c *Client) isSettled(ctx context.Context, target objectTarget, object runtime.Object) bool {
	stored, _ := c.memory.settled.Load(target.Ref)
	last, ok := stored.(settlement)
	if !ok || ctx.Err() != nil {
		return false
	}
	if wish, err := fingerprint(object); err != nil || wish != last.wish {
		return false
	}
	if c.isCached(ctx, target, object, last) {
		return true
	}
	// Secrets and ConfigMaps can be large, and seldom change. For an object with a status,
	// a look at the version would often be a second request.
	if target.metadata == nil || !target.holdsKeys() {
		return false
	}
	live, err := target.metadata.Get(ctx, target.Name, metav1.GetOptions{})
	return err == nil && last.isOf(live)
}

// cacheWait bounds a read of the cache, which blocks for as long as it may not list a kind.
const cacheWait = time.Second

// isCached reports whether [ClientOptions.Cache] has the version that last names.
func (c *Client) isCached(ctx context.Context, target objectTarget, object runtime.Object, last settlement) bool {
	if c.options.Cache == nil {
		return false
	}
	// The caller's own type, since controller-runtime keeps a cache for each.
	cached, ok := reflect.New(reflect.Indirect(reflect.ValueOf(object)).Type()).Interface().(Object)
	if !ok {
		return false
	}
	cached.GetObjectKind().SetGroupVersionKind(target.groupKind().WithVersion(target.version))
	ctx, cancel := context.WithTimeout(ctx, cacheWait)
	defer cancel()
	return c.options.Cache(ctx, types.NamespacedName{Namespace: target.Namespace, Name: target.Name}, cached) == nil && last.isOf(cached)
}

// settle records that applying object gave live. A nil live forgets the record, since
// a write that failed may have been made all the same, and a cache may not show it yet.
func (c *Client) settle(target objectTarget, object runtime.Object, live metav1.Object) {
	if c.isDryRun() {
		return
	}
	c.memory.settled.Delete(target.Ref)
	if live == nil {
		return
	}
	if wish, err := fingerprint(object); err == nil {
		c.memory.settled.Store(target.Ref, settlement{wish, live.GetUID(), live.GetResourceVersion()})
	}
}
