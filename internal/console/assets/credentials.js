import { savedCredential } from "./storage.js";

// A scheme is { kind, label, header }. A credential is a scheme with the header's value.
let credential = savedCredential.read();

export const currentCredential = () => credential;

export function useCredential(next) {
  credential = next;
}

export const keepCredential = () => savedCredential.write(credential);

// schemesOf returns those of the card's schemes that a web page can satisfy.
export function schemesOf(card) {
  return Object.values(card?.securitySchemes ?? {}).flatMap((scheme) => {
    const { apiKeySecurityScheme: key, httpAuthSecurityScheme: http } = scheme;
    if (key?.location === "header") return { kind: "key", label: "API key", header: key.name };
    if (http?.scheme.toLowerCase() === "basic") return { kind: "basic", label: "Password", header: "Authorization" };
    if (http || scheme.oauth2SecurityScheme || scheme.openIdConnectSecurityScheme) return { kind: "bearer", label: "Bearer token", header: "Authorization" };
    return [];
  });
}

export function credentialFor(scheme, user, secret) {
  // A header's value is bytes, written as one character each.
  const utf8 = (text) => Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
  const values = {
    key: utf8(secret.trim()),
    bearer: `Bearer ${utf8(secret.trim().replace(/^Bearer\s+/i, ""))}`,
    basic: `Basic ${btoa(utf8(`${user}:${secret}`))}`,
  };
  return { ...scheme, value: values[scheme.kind] };
}
