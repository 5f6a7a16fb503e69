/**
 * Lays out what PHP's serialize() wrote, as text only. Anything else, such as an encrypted job, comes back as it is.
 * @param {string} text
 */
export function layOut(text) {
  const bytes = new TextEncoder().encode(text);
  const decoder = new TextDecoder();
  let at = 0;

  /** @param {string} mark */
  function until(mark) {
    const end = bytes.indexOf(mark.charCodeAt(0), at);
    if (end < 0) throw new SyntaxError();
    return decoder.decode(bytes.subarray(at, (at = end + 1) - 1));
  }

  /** A length, and that many bytes between two marks. */
  function counted() {
    const length = Number(until(':'));
    if (!(length >= 0 && at + length < bytes.length)) throw new SyntaxError();
    return decoder.decode(bytes.subarray(at + 1, (at += length + 3) - 2));
  }

  /** @param {string} indent */
  function members(indent) {
    const lines = [];
    let left = Number(until(':'));
    for (at++; left > 0; left--) {
      // A private or protected property's name has its class in front, between NULs.
      const key = value('').replace(/^"(.*\\u0000)?|"$/g, '');
      lines.push(`${indent}  ${key}: ${value(`${indent}  `)}\n`);
    }
    at++;
    return lines.length > 0 ? `{\n${lines.join('')}${indent}}` : '{}';
  }

  /** @param {string} indent @returns {string} */
  function value(indent) {
    const type = String.fromCharCode(bytes[at]);
    at += 2;
    if (indent.length > 100) throw new RangeError();
    switch (type) {
      case 'N': return 'null';
      case 'b': return String(until(';') === '1');
      case 'i': case 'd': return until(';');
      case 'r': case 'R': return `(the value number ${until(';')} again)`;
      case 's': return JSON.stringify(counted());
      case 'E': return counted();
      case 'a': return members(indent);
      case 'O': return `${counted()} ${members(indent)}`;
      default: throw new SyntaxError();
    }
  }

  try {
    return value('');
  } catch {
    return text;
  }
}
