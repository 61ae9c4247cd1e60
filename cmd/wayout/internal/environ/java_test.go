package environ

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestJavaOptions(t *testing.T) {
	options := []string{"-Dk=new"}
	for name, tt := range map[string]struct{ own, added, set List }{
		"none": {List{}, List{"JAVA_TOOL_OPTIONS=-Dk=new"}, List{"JAVA_TOOL_OPTIONS=-Dk=new"}},
		"the user's own": {
			List{`JAVA_TOOL_OPTIONS=-Dk=new "-Dk=a b" -Dx='-Dk=1 2'`},
			List{`JAVA_TOOL_OPTIONS=-Dk=new "-Dk=a b" -Dx='-Dk=1 2' -Dk=new`},
			List{`JAVA_TOOL_OPTIONS=-Dx='-Dk=1 2' -Dk=new`},
		},
		"a variable that outranks": {
			List{"JDK_JAVA_OPTIONS=-Xmx1g", "_JAVA_OPTIONS=-Dk=old"},
			List{"JDK_JAVA_OPTIONS=-Xmx1g", "JAVA_TOOL_OPTIONS=-Dk=new", "_JAVA_OPTIONS=-Dk=old -Dk=new"},
			List{"JDK_JAVA_OPTIONS=-Xmx1g", "JAVA_TOOL_OPTIONS=-Dk=new", "_JAVA_OPTIONS=-Dk=new"},
		},
	} {
		added := tt.own.AddJavaOptions(options)
		got := []List{added, tt.own.SetJavaOptions(options), added.RemoveJavaOptions(options)}
		if diff := cmp.Diff([]List{tt.added, tt.set, tt.own}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestQuotedJavaOptionStaysOneOption(t *testing.T) {
	for _, value := range []string{"/plain", "/a b", `/it's "x" -Dk=other`} {
		if got := (List{}).AddJavaOptions([]string{QuoteJavaOption("-Dk=" + value)}).JavaProperty("k"); got != value {
			t.Errorf("got %q, want %q", got, value)
		}
	}
}
