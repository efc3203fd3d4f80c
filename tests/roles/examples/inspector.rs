remit_puppets::puppet!(read, exec, verdict, mcp);
