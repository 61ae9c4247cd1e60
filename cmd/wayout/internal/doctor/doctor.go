// Package doctor holds the checks of "wayout doctor", which "kubectl wayout doctor POD"
// runs too. A new check is a file here, and a call in setup.plan.
package doctor

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/wayout/wayout/cmd/internal/diagnosis"
	"github.com/wayout/wayout/cmd/wayout/internal/podroute"
	"github.com/wayout/wayout/credentials/verify"
	"github.com/wayout/wayout/proxy/pac"
	"github.com/wayout/wayout/transport"
)

// Options say what to check.
type Options struct {
	Environ []string // the AWS SDK reads the process's own
	URLs    []*url.URL
	CAFiles []string
	System  System
	Timeout time.Duration

	SaveCA    string            // save the unknown CA of the one URL in this file, and check nothing else
	UnderExec bool              // the proxy is the relay of "wayout exec"
	Route     transport.Options // such as a Resolver; the roots and time limits are doctor's own

	Pod *podroute.Pod // the one that doctor runs in, or nil

	// OpenScript, if set, reads the PAC script that chooses the routes.
	OpenScript func(context.Context) (*pac.Script, error)

	OtherRoute bool // after a failure, try the route that was not chosen
	Metadata   bool // a cloud's metadata service may be contacted

	ConfigPath        string // a cloud config; may be empty
	Cloud             string // one of cloudconfig.Names; empty is told from the config
	OSCloud, Service  string // OpenStack: the cloud in the config, and a type to find in the catalogue
	Bucket            string // AWS
	ServiceAccountDir string

	NotChecked []string // what the caller knows that the checks will miss
}

// The parts of a report are shared with "kubectl wayout doctor".
type (
	// A Result is one finished check.
	Result = diagnosis.Result
	// A Warning says that other clients will fail.
	Warning = diagnosis.Warning
)

// warned ends a check that has only warnings to give. It is left out of the report.
const warned diagnosis.Status = "warned"

// A check is one named test. run fills in a Result but for its Name and Milliseconds.
type check struct {
	name string
	run  func(context.Context) Result
}

// Run runs the checks that apply side by side, and calls finished as each
// ends. It returns within the time limit even if a check does not.
func Run(ctx context.Context, options Options, finished func(Result)) diagnosis.Report {
	start := time.Now()
	// The checks give up first, so that they can still say where they were.
	ctx, cancel := context.WithTimeout(ctx, options.Timeout*92/100)
	defer cancel()
	waiting, stopWaiting := context.WithTimeout(context.WithoutCancel(ctx), options.Timeout*96/100)
	defer stopWaiting()
	late := diagnosis.Fail(verify.Unreachable, "", "it did not finish within "+options.Timeout.String(), "allow more time with --timeout")

	s := &setup{Options: options}
	planned := make(chan []check, 1)
	go func() { planned <- s.plan(ctx) }()     // reading a file can hang too
	checks := []check{decided("config", late)} // stands for them all if planning hangs
	select {
	case checks = <-planned:
	case <-waiting.Done():
	}

	type outcome struct {
		index int
		Result
	}
	done := make(chan outcome, len(checks))
	for i, c := range checks {
		go func() { done <- outcome{i, c.run(ctx)} }()
	}
	report := diagnosis.Report{Checks: make([]Result, len(checks))}
	record := func(i int, r Result) {
		r.Name, r.Code = s.Clean(checks[i].name), s.Clean(r.Code)
		r.Milliseconds = time.Since(start).Milliseconds()
		report.Checks[i] = s.Scrub(r)
		if r.Status != warned {
			finished(report.Checks[i])
		}
	}
	for range checks {
		select {
		case o := <-done:
			record(o.index, o.Result)
		case <-waiting.Done():
		}
	}
	for i, r := range report.Checks {
		if r.Status == "" {
			record(i, late)
		}
	}

	report.Warnings = collectWarnings(report.Checks)
	report.Checks = slices.DeleteFunc(report.Checks, func(r Result) bool { return r.Status == warned })
	for _, r := range report.Checks {
		if r.Status == diagnosis.Failed && (report.FirstCause == nil || causeOrder(r) < causeOrder(*report.FirstCause)) {
			report.FirstCause = &r
		}
	}
	if report.FirstCause != nil && report.FirstCause.Name == settingsCheck {
		report.NotChecked = []string{"anything but the settings"}
	}
	report.NotChecked = append(report.NotChecked, options.NotChecked...)
	report.Conclude()
	return report
}

// causeOrder orders failures so that one which can cause another comes first.
func causeOrder(r Result) int {
	if r.Name == settingsCheck || r.Code == clockSkewCode {
		return -1
	}
	return slices.Index([]verify.Kind{verify.Unreachable, verify.Untrusted, verify.Misconfigured, verify.Rejected}, r.Cause)
}

// decided is a check whose result is known before it runs.
func decided(name string, r Result) check {
	return check{name, func(context.Context) Result { return r }}
}

// misconfigured is a check that fails on its settings, before it contacts anything.
func misconfigured(name, problem, fix string) check {
	return decided(name, diagnosis.Fail(verify.Misconfigured, "", problem, fix))
}
