// What each call of the admin API takes and gives. scripts/check-dashboard.sh
// writes api-types.d.ts from the API's description.

import type { paths } from "./api-types.js";

type Json<Body> = { content: { "application/json": Body } };

type CallsBy<Method extends "get" | "post"> = {
  [Path in keyof paths as paths[Path][Method] extends object ? `${Uppercase<Method>} ${Path}` : never]: paths[Path][Method];
};

/** Every call by its name, such as "GET /v1/keys". */
export type Calls = CallsBy<"get"> & CallsBy<"post">;

type PathOf<Call> = Call extends { parameters: { path: infer Path extends object } } ? Path : unknown;
type QueryOf<Call> = Call extends { parameters: { query?: infer Query } } ? ([Query] extends [undefined] ? unknown : Query) : unknown;
type BodyOf<Call> = Call extends { requestBody?: Json<infer Body> } ? Body : unknown;

/** The parts of a call's path, with its query or its body, in one object. */
export type Input<Name extends keyof Calls> = PathOf<Calls[Name]> & QueryOf<Calls[Name]> & BodyOf<Calls[Name]>;

export type Answer<Name extends keyof Calls> = Calls[Name] extends { responses: { 200: Json<infer Body> } } ? Body : never;
