package main

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/internal/cli"
	"github.com/wayout/wayout/cmd/internal/execrecord"
	"github.com/wayout/wayout/cmd/wayout/internal/environ"
	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/cmd/wayout/internal/settingsfile"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
)

// settingsFlags say where the proxy settings come from.
type settingsFlags struct {
	from, container string

	// outsideExec asks for the settings that exec replaced, and not for its relay.
	outsideExec bool
}

func (s *settingsFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.from, "from", "",
		"read the settings from `FILE` (- for standard input): an env file, a systemd unit, /proc/PID/environ,\n"+
			"juju model-config output, an OpenShift Proxy or install-config.yaml, a pod manifest,\n"+
			"a ConfigMap or Secret, or Docker's config.json or daemon.json")
	cmd.Flags().StringVar(&s.container, "container", "", "with a pod manifest: the container to read")
}

// An input is what explain and env work on.
type input struct {
	settingsfile.Settings
	rules *proxy.Rules
	urls  []*url.URL
}

// load reads the URLs and the settings, and compiles the settings.
func (s *settingsFlags) load(urls []string) (in input, err error) {
	in.urls, err = parseURLs(urls)
	if err != nil {
		return in, err
	}
	in.Settings, err = s.read()
	if err != nil {
		return in, err
	}
	inside := environ.List(in.Environ)
	if s.outsideExec {
		outside, ok := outsideExec(inside)
		if !ok {
			return in, errRecordLost
		}
		in.Environ = outside
	}
	config := proxy.FromEnviron(in.Environ)
	if s.from != "" {
		config.Source = fmt.Sprintf("%s (%s)", s.from, in.Format)
	}
	in.rules, err = config.Compile()
	if err == nil && s.outsideExec {
		err = checkRestored(inside, in.Environ, in.rules)
	}
	if err == nil && s.outsideExec && s.from == "" {
		in.rules, err = podroute.Detect().Extend(in.rules)
	}
	return in, err
}

// checkRestored refuses settings from outside exec that lack what its relay
// adds, since a program that was given them would reach nothing.
func checkRestored(inside, outside environ.List, r *proxy.Rules) error {
	if c := r.Config(); usesRelay(inside) && c.HTTPProxy+c.HTTPSProxy+c.AllProxy == "" {
		return errors.New("wayout exec takes its proxies from a PAC script, which variables cannot hold; " +
			"run the program under wayout exec --pac, or give the settings with --from")
	}
	for _, scheme := range []string{"http", "https"} {
		d := r.Route(&url.URL{Scheme: scheme})
		name := d.Variable()
		saved := inside.Get(execrecord.SavedName(name))
		restored := outside.Get(name) == saved || slices.Contains(jujuNames, name) // and not the command's own
		switch via := d.ProxyURL(); {
		case via == nil || via.User != nil || !restored:
		case inside.Get(execrecord.Login) != "":
			return errors.New("the proxy's login is missing, because wayout exec has it from --proxy-auth-file; " +
				"put it in the proxy's URL and give exec --share-password, or give the settings with --from")
		case inside.Get(execrecord.Variable) == execrecord.NoPassword:
			return errors.New("the proxy's password is missing, because wayout exec withheld it; give exec --share-password")
		}
	}
	return nil
}

// read returns the variables of the file that --from names, or else the process's own.
func (s *settingsFlags) read() (settings settingsfile.Settings, err error) {
	file, name := os.Stdin, "standard input"
	switch {
	case s.from == "" && s.container != "":
		return settings, cli.Usagef("--container needs --from")
	case s.from == "":
		return settingsfile.Settings{Environ: os.Environ()}, nil
	case s.from != "-":
		file, err = os.Open(s.from)
		if err != nil {
			return settings, err
		}
		defer file.Close()
		name = s.from
	}
	path, _ := filepath.Abs(s.from)                                       // only a hint at the format
	data, err := io.ReadAll(io.LimitReader(file, settingsfile.MaxSize+1)) // one byte too many, for Parse to refuse
	if err == nil {
		settings, err = settingsfile.Parse(data, path, s.container)
	}
	if err != nil {
		return settings, fmt.Errorf("%s: %w", name, err)
	}
	return settings, nil
}

// parseURLs reads URLs from the command line. One with no scheme is https.
func parseURLs(args []string) ([]*url.URL, error) {
	var urls []*url.URL
	for i, text := range args {
		if !strings.Contains(text, "://") {
			if strings.Count(text, ":") > 1 && !strings.ContainsAny(text, "[@/") {
				text = "[" + text + "]" // a bare IPv6 address
			}
			text = "https://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !validPort(u.Port()) || redact.Line(u.Host, len(u.Host)) != u.Host {
			// Not quoted, since a broken URL may hold a password anywhere.
			return nil, cli.Usagef("URL %d is not valid; write it like https://host:port/path", i+1)
		}
		urls = append(urls, u)
	}
	return urls, nil
}

// validPort reports whether a URL's port is absent, or a number up to 65535.
func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}
