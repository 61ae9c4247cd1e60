package rules

import "reflect"

// Derived returns the rules' one T, which lives as long as they do. The first call makes it,
// and so may others that race with that one. Nil or zero Rules keep nothing.
func Derived[T any](r *Rules, derive func() *T) *T {
	if r == nil || r.derived == nil {
		return derive()
	}
	kept, ok := r.derived.Load(reflect.TypeFor[T]())
	if !ok {
		kept, _ = r.derived.LoadOrStore(reflect.TypeFor[T](), derive())
	}
	value, _ := kept.(*T)
	return value
}
