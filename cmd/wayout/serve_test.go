package main

import "testing"

func TestServeFailsSafeWhereItCannotTellUsers(t *testing.T) {
	for _, tt := range []struct {
		flags accessFlags
		ok    bool
	}{
		{accessFlags{listen: "127.0.0.1:3128"}, false},
		{accessFlags{listen: "127.0.0.1:3128", networks: []string{"127.0.0.1"}, users: []string{"0"}}, false},
		{accessFlags{listen: "127.0.0.1:3128", networks: []string{"127.0.0.1"}}, true},
	} {
		if _, _, err := tt.flags.parse("darwin"); (err == nil) != tt.ok {
			t.Errorf("%+v: got %v", tt.flags, err)
		}
	}
}
