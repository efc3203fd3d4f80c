// A role can import a prompt from a Markdown file.
declare module "*.md" {
  const text: string;
  export default text;
}
