package credentials_test

import (
	"fmt"
	"testing"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/internal/edit"
)

// BenchmarkMerge is linear if MB/s and B/op over the size stay level. The
// configs are all short settings, which cost far more per byte than comments or
// long values, and each merge replaces, adds and clears a field.
func BenchmarkMerge(b *testing.B) {
	openrc := keys("OS_USERNAME=u", "OS_PASSWORD=new")
	for _, f := range []struct {
		name             string
		cloud            credentials.Cloud
		source           credentials.Source
		head, line, tail string
	}{
		{"json", azure, keys(id, secret), `{"aadFederatedTokenFile": "old", `, `"key%06d": "value", `, `"aadClientSecret": "old"}`},
		{
			"yaml",
			openstack,
			openrc,
			"clouds:\n  openstack:\n",
			"    key%06d: value\n",
			"    auth:\n      password: old\n      token: old\n",
		},
		{"gcfg", openstack, openrc, "[Global]\n", "key%06d = value\n", "password = old\nuser-id = old\n"},
		{"aws", aws, keys("aws_access_key_id=i", "aws_secret_access_key=new"), "[default]\n", "key%06d = value\n",
			"aws_secret_access_key = old\naws_session_token = old\n"},
	} {
		for _, size := range []int{edit.MaxConfigSize / 64, edit.MaxConfigSize / 8, edit.MaxConfigSize} {
			b.Run(fmt.Sprintf("%s/%dKiB", f.name, size>>10), func(b *testing.B) {
				config := []byte(f.head)
				for i := 0; len(config) < size-200; i++ {
					config = fmt.Appendf(config, f.line, i)
				}
				config = append(config, f.tail...)
				b.SetBytes(int64(len(config)))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := credentials.Merge(b.Context(), f.cloud, config, f.source); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
