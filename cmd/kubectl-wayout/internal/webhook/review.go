package webhook

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/wayout/wayout/internal/inject"
	"github.com/wayout/wayout/internal/redact"
)

const (
	// maxReview has room for two objects of the API server's largest size, 3 MiB,
	// as the review of an update has.
	maxReview = 7 << 20

	// The API server cuts warnings to the first length, and drops those past the second.
	maxWarning  = 256
	maxWarnings = 4096

	maxMessage = 600
)

var reviewType = metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"}

// serveReview answers one AdmissionReview.
func (w *Webhook) serveReview(rw http.ResponseWriter, r *http.Request) {
	began := time.Now()
	if w.draining.Load() {
		// The API server's next request then opens a connection to another replica.
		rw.Header().Set("Connection", "close")
	}
	request, status, err := readReview(rw, r)
	if err != nil {
		w.metrics.observe(outcomeMalformed, time.Since(began))
		w.log.Warn("refused a request", "from", r.RemoteAddr, "error", message(err))
		http.Error(rw, message(err), status)
		return
	}

	ctx, cancel := context.WithTimeout(r.Context(), reviewTimeout)
	defer cancel()
	v := w.admit(ctx, request)
	w.metrics.observe(v.outcome, time.Since(began))
	if v.err != nil {
		w.log.Warn("refused a pod", "namespace", redact.Line(request.Namespace, maxWarning), "result", v.outcome, "error", message(v.err))
	}
	body, err := v.encode(request)
	if err != nil {
		http.Error(rw, message(err), http.StatusInternalServerError)
		return
	}
	rw.Header().Set("Content-Type", "application/json")
	_, _ = rw.Write(body) // the API server reports an answer that it does not get
}

// readReview returns the request of a review, or else an HTTP status and what
// is wrong.
func readReview(rw http.ResponseWriter, r *http.Request) (*admissionv1.AdmissionRequest, int, error) {
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "application/json" {
		return nil, http.StatusUnsupportedMediaType, fmt.Errorf("the Content-Type is %q, and must be application/json", mediaType)
	}
	body, err := io.ReadAll(http.MaxBytesReader(rw, r.Body, maxReview))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, http.StatusRequestEntityTooLarge, fmt.Errorf("the review is too large: the limit is %d MiB", maxReview>>20)
	}
	if err != nil {
		return nil, http.StatusBadRequest, fmt.Errorf("reading the review: %w", err)
	}

	var review admissionv1.AdmissionReview
	err = json.Unmarshal(body, &review)
	switch {
	case err != nil:
		return nil, http.StatusBadRequest, fmt.Errorf("the body is not an AdmissionReview in JSON: %w", err)
	case review.TypeMeta != reviewType:
		return nil, http.StatusBadRequest, fmt.Errorf("the body has the kind %q of %q, and must be an AdmissionReview of %s",
			review.Kind, review.APIVersion, reviewType.APIVersion)
	case review.Request == nil || review.Request.UID == "" || review.Request.Operation == "":
		return nil, http.StatusBadRequest, errors.New("the review has no request with a uid and an operation")
	}
	return review.Request, http.StatusOK, nil
}

// encode returns the AdmissionReview that answers request.
func (v verdict) encode(request *admissionv1.AdmissionRequest) ([]byte, error) {
	response := &admissionv1.AdmissionResponse{UID: request.UID, Allowed: v.err == nil, Warnings: warnings(v.omissions)}
	if v.err != nil {
		response.Result = &metav1.Status{Status: metav1.StatusFailure, Code: v.code, Message: message(v.err)}
	}
	if len(v.patch) > 0 {
		patch, err := json.Marshal(v.patch)
		if err != nil {
			return nil, err
		}
		response.Patch, response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	}
	return json.Marshal(admissionv1.AdmissionReview{TypeMeta: reviewType, Response: response})
}

// warnings gives a line for each omission, as far as the API server passes them
// on. Those about the pod itself are found last and matter most, so the order
// is reversed. The advice is left out, as it is for an operator's author.
func warnings(omissions []inject.Omission) []string {
	var lines []string
	room := maxWarnings - maxWarning
	for i, omission := range slices.Backward(omissions) {
		line := safeLine(fmt.Sprintf("wayout: %s (%s): %s", omission.Code, omission.Entry, omission.Why), maxWarning-len("..."))
		room -= len(line)
		if room < 0 {
			return append(lines, fmt.Sprintf("wayout: %d more omissions do not fit here", i+1))
		}
		lines = append(lines, line)
	}
	return lines
}

// message returns an error as it may be logged, or shown to a pod's author.
func message(err error) string { return safeLine(err.Error(), maxMessage) }

func safeLine(text string, limit int) string { return redact.Line(redact.Userinfo(text), limit) }
