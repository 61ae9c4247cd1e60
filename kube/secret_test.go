package kube_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/wayout/wayout/credentials"
	"github.com/wayout/wayout/kube"
)

func TestARotatedSecretReachesTheFile(t *testing.T) {
	for name, tt := range map[string]struct {
		forbidden func(verb string) bool
		interval  time.Duration
		polls     bool
	}{
		"by a watch":                 {interval: time.Second},
		"without waiting for a poll": {interval: time.Hour},
		"by polling, if it may not watch": {
			interval:  time.Second,
			polls:     true,
			forbidden: func(verb string) bool { return verb == "watch" },
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				api := &liveAPI{forbidden: tt.forbidden}
				rotate := func(secret string) {
					encoded := base64.StdEncoding.EncodeToString([]byte(secret))
					data := fmt.Sprintf(`, "data": {"azure_client_id": "aWQ=", "azure_client_secret": %q}`, encoded)
					api.edit(func() { api.objects = map[string]string{"azure": data} })
				}
				rotate("first")
				config := api.config()
				config.Timeout = 5 * time.Second
				source, err := kube.SecretSource(config, types.NamespacedName{Namespace: "ns", Name: "azure"})
				if err != nil {
					t.Fatal(err)
				}
				dir := t.TempDir()
				file := credentials.File{
					Cloud: credentials.Azure(credentials.AzureOptions{}), Sources: []credentials.Source{source},
					Config: filepath.Join(dir, "in"), Output: filepath.Join(dir, "out"),
				}
				if err := os.WriteFile(file.Config, []byte("{}"), 0o600); err != nil {
					t.Fatal(err)
				}
				go func() {
					if err := file.Watch(t.Context(), credentials.WatchOptions{Interval: tt.interval}); err != nil {
						t.Error(err)
					}
				}()
				expect := func(want string) {
					t.Helper()
					time.Sleep(2 * time.Second)
					synctest.Wait()
					if merged, err := os.ReadFile(file.Output); !strings.Contains(string(merged), want) {
						t.Errorf("got %s, %v; want %q in it", merged, err, want)
					}
				}

				expect("first")
				before := api.requestCount()
				time.Sleep(time.Minute)
				if n := api.requestCount() - before; (n > 0) != tt.polls {
					t.Errorf("%d requests in an idle minute", n)
				}
				rotate("second")
				expect("second")
				api.edit(func() { api.objects = nil })
				expect("second") // the last good file stays
				rotate("third")
				expect("third")
			})
		})
	}
}
