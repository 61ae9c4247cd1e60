package lab

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// SetSquidPassword adds a user to the Squid that takes Basic, or changes the user's
// password. When it returns, Squid refuses the password before.
func (l Lab) SetSquidPassword(user, password string) {
	l.Helper()
	l.setSquidPasswords(password, user)
}

func (l Lab) setSquidPasswords(password string, users ...string) {
	l.Helper()
	const file = "conf/passwords"
	hash, err := exec.Command("openssl", "passwd", "-apr1", password).Output()
	l.Check(err)
	before, err := os.Stat(l.Path(file))
	l.Check(err)
	isUsers := func(line string) bool { return slices.Contains(users, strings.Split(line, ":")[0]) }
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(l.Read(file))), isUsers)
	for _, user := range users {
		lines = append(lines, user+":"+string(hash))
	}
	next := l.Path(file + ".next")
	l.Check(os.WriteFile(next, []byte(strings.Join(lines, "")), 0o600))
	// Squid's helper reads the file again only if its time has changed, in whole seconds.
	l.Check(os.Chtimes(next, time.Time{}, before.ModTime().Add(time.Second)))
	l.Check(os.Rename(next, l.Path(file)))

	// Squid remembers a good password until it is shown another.
	user := users[0]
	login := exec.Command("curl", "-qfsS", "--noproxy", "", "-x", "http://proxy.test:3128", "-U", user+":"+password, "http://outside.test/")
	if out, err := login.CombinedOutput(); err != nil {
		l.Fatalf("logging in as %s: %v\n%s", user, err, out)
	}
}
