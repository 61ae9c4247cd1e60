// Package operand looks after what an operator owns: it passes the proxy to
// pods, applies and deletes objects without touching another writer's, and
// turns errors into conditions.
package operand
