package transport

import (
	"net/http"
	"reflect"
	"slices"
	"testing"
	"time"
)

// A field that a later Go adds to http.Transport must be copied, or listed here.
func TestCopySettingsMissesNoField(t *testing.T) {
	replaced := []string{"Proxy", "Dial", "DialTLS", "DialTLSContext", "TLSNextProto", "ForceAttemptHTTP2"}
	original := new(http.Transport)
	from := reflect.ValueOf(original).Elem()
	var names []string
	for _, field := range reflect.VisibleFields(from.Type()) {
		if !field.IsExported() || slices.Contains(replaced, field.Name) {
			continue
		}
		names = append(names, field.Name)
		switch v := from.FieldByIndex(field.Index); v.Kind() {
		case reflect.Bool:
			v.SetBool(true)
		case reflect.Func:
			v.Set(reflect.MakeFunc(v.Type(), nil))
		case reflect.Map:
			v.Set(reflect.MakeMap(v.Type()))
		case reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
		default:
			v.SetInt(1)
		}
	}
	copied := copySettings(original)
	for _, name := range names {
		if reflect.ValueOf(copied).Elem().FieldByName(name).IsZero() {
			t.Errorf("%s is not copied", name)
		}
	}
	if copied.HTTP2.SendPingTimeout != 30*time.Second {
		t.Errorf("HTTP/2 pings after %v", copied.HTTP2.SendPingTimeout)
	}
}
