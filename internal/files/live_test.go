package files

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLiveReportsALastingFaultOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	save := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	reads, reports := 0, 0
	save("good")
	live, err := OpenLive(path, func(data []byte) (string, error) {
		reads++
		if string(data) != "good" {
			return "", fmt.Errorf("%s: current time %d", data, reads)
		}
		return "good", nil
	}, func(error) { reports++ })
	if err != nil {
		t.Fatal(err)
	}
	var got []int
	for _, text := range []string{"expired", "expired", "revoked", "good", "revoked"} {
		save(text)
		live.Fresh()
		got = append(got, reports)
	}
	if diff := cmp.Diff([]int{1, 1, 2, 2, 3}, got); diff != "" {
		t.Error(diff)
	}
}
