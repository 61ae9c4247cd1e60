package main

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wayout/wayout/cmd/wayout/internal/settingsfile"
	"github.com/wayout/wayout/internal/redact"
	"github.com/wayout/wayout/proxy"
)

// settingsFlags say where the proxy settings come from.
type settingsFlags struct{ from, container string }

func (s *settingsFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.from, "from", "", "read the settings from `FILE` (- for standard input): an env file, /proc/PID/environ,\njuju model-config output, an OpenShift Proxy object or a pod manifest")
	cmd.Flags().StringVar(&s.container, "container", "", "with a pod manifest: the container to read")
}

func (s *settingsFlags) load() (settingsfile.Settings, *proxy.Rules, error) {
	settings, err := s.read()
	if err != nil {
		return settings, nil, err
	}
	config := proxy.FromEnviron(settings.Environ)
	if s.from != "" {
		config.Source = fmt.Sprintf("%s (%s)", s.from, settings.Format)
	}
	rules, err := config.Compile()
	return settings, rules, err
}

func (s *settingsFlags) read() (settings settingsfile.Settings, err error) {
	file := os.Stdin
	switch {
	case s.from == "" && s.container != "":
		return settings, usagef("--container needs --from")
	case s.from == "":
		return settingsfile.Settings{Environ: os.Environ()}, nil
	case s.from != "-":
		if file, err = os.Open(s.from); err != nil {
			return settings, err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, settingsfile.MaxSize+1)) // for Parse to refuse
	if err == nil {
		settings, err = settingsfile.Parse(data, s.container)
	}
	if err != nil {
		return settings, fmt.Errorf("%s: %w", s.from, err)
	}
	return settings, nil
}

// parseURLs reads URLs from the command line. One with no scheme is https.
func parseURLs(args []string) ([]*url.URL, error) {
	var urls []*url.URL
	for i, text := range args {
		if !strings.Contains(text, "://") {
			if strings.Count(text, ":") > 1 && !strings.ContainsAny(text, "[@/") {
				text = "[" + text + "]"
			}
			text = "https://" + text
		}
		u, err := url.Parse(text)
		if err != nil || u.Hostname() == "" || !validPort(u.Port()) || redact.Line(u.Host, len(u.Host)) != u.Host {
			// Not quoted, since a broken URL may hold a password anywhere.
			return nil, usagef("URL %d is not valid; write it like https://host:port/path", i+1)
		}
		urls = append(urls, u)
	}
	return urls, nil
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}
