// Calls to the service, with the API key where it needs one.

export const element = (id) => document.getElementById(id);

const key = element("key");
key.value = sessionStorage.getItem("wellstat-key") ?? "";
key.oninput = () => sessionStorage.setItem("wellstat-key", key.value);
element("locked").hidden = !key.value;

// Gives the response, or throws an error with the problem's `detail`, `code` and `status`.
export async function call(path, { json, ...request } = {}) {
  const headers = new Headers(request.headers);
  if (key.value.trim()) headers.set("Authorization", `Bearer ${key.value.trim()}`);
  if (json) {
    headers.set("Content-Type", "application/json");
    Object.assign(request, { method: "POST", body: JSON.stringify(json) });
  }
  const response = await fetch(path, { ...request, headers }).catch(() => {
    throw new Error("The service cannot be reached. If the file has changed, choose it again.");
  });
  if (response.ok) return response;
  const { status } = response;
  const problem = await response.json().catch(() => ({ detail: `The service answered ${status}.` }));
  if (status === 401) {
    element("locked").hidden = false;
    problem.detail = "Enter a valid API key at the top of the page, then try again.";
  }
  throw Object.assign(new Error(problem.detail), { code: problem.code, status });
}

// Runs `action`, and shows in the element `id` why it failed.
export async function showingProblems(id, action) {
  element(id).textContent = "";
  try {
    await action();
  } catch (error) {
    element(id).textContent = error.message;
  }
}

// Any call tells whether a key is needed, before the user has filled in a form.
call("v1/jobs?limit=1").catch(() => {});
