package doctor

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestFindingsOfOneKindShareALine(t *testing.T) {
	var list strings.Builder
	for i := range 18000 {
		fmt.Fprintf(&list, "h%d.test/path,", i)
	}
	env := []string{"https_proxy=p.test:1", "no_proxy=" + list.String()}
	facts := Run(t.Context(), Options{Environ: env, Timeout: time.Minute}, func(Result) {}).Checks[0].Facts
	if len(facts) != 1 || !strings.HasSuffix(facts[0].Value, "and 17987 more)") {
		t.Errorf("got %d facts: %.500s", len(facts), fmt.Sprint(facts))
	}
}
