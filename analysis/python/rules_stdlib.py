"""What the standard library's callables do.

A name that ends in `()` is an object: its row applies when the object is handed to code that is not followed.
A name that ends in `.*` covers every call beneath it.
"""

from .rules import SUBJECT, names, on, plain, table

_FILES = {
    "builtins.open io.FileIO zipfile.{ZipFile,PyZipFile}": on("open", 0, "file"),
    "{codecs,gzip,bz2,lzma,compression.zstd}.open gzip.GzipFile bz2.BZ2File lzma.LZMAFile": on("open", 0, "filename"),
    "tarfile.{open,TarFile,TarFile.open}": on("open", 0, "name"),
    "os.open": on("open", 0, "path"),
    "{wave,aifc,sunau}.open": on("open", 0, "f"),
    "pathlib.Path().open": on("open", SUBJECT),
    "pathlib.Path().{read_text,read_bytes,iterdir,readlink}": on("read", SUBJECT),
    "pathlib.Path().{glob,rglob,walk,copy,copy_into}": on("read-tree", SUBJECT),
    "pathlib.Path().{glob,rglob}": on("glob", 0, "pattern"),
    "pathlib.Path().{write_text,write_bytes,mkdir,touch,unlink,rmdir,chmod,lchmod}": on("write", SUBJECT),
    "pathlib.Path().{symlink_to,hardlink_to,link_to,rename,replace,move,move_into}": on("write", SUBJECT),
    "pathlib.Path().{rename,replace,link_to}": on("write", 0, "target"),
    "pathlib.Path().{copy,copy_into,move,move_into}": on("write-tree", 0, "target"),
    "os.{listdir,scandir}": on("read", 0, "path", "."),
    "os.{readlink,getxattr} io.open_code tokenize.open linecache.{getline,getlines} glob.{glob,iglob}": on("read", 0),
    "fileinput.{input,FileInput} filecmp.{cmp,dircmp} logging.config.fileConfig zipfile.Path": on("read", 0),
    "configparser.{,Raw,Safe}ConfigParser().read": on("read", 0, "filenames"),
    "xml.etree.ElementTree.{parse,iterparse,ElementTree().parse} xml.{sax,dom.minidom,dom.pulldom}.parse": on(
        "read", 0
    ),
    "filecmp.{cmp,dircmp}": on("read", 1),
    "os.{walk,fwalk}": on("read-tree", 0, "top"),
    "pkgutil.get_data importlib.resources.{read,open}_{text,binary} shutil.make_archive": plain("fs.read"),
    "netrc.netrc": on("read", 0, "file", "~/.netrc"),
    "spwd.{getspnam,getspall}": plain("secret.read:/etc/shadow"),
    "os.{remove,unlink,rmdir,removedirs,mkdir,makedirs,mkfifo,mknod,truncate,utime}": on("write", 0, "path"),
    "os.{,l}{chmod,chown,chflags} os.{setxattr,removexattr} shutil.chown": on("write", 0, "path"),
    "os.{rename,renames,replace}": on("write", 0, "src") + on("write", 1, "dst"),
    "os.{link,symlink} shutil.{copymode,copystat}": on("write", 1, "dst"),
    "shutil.copyfile": on("read", 0, "src") + on("write", 1, "dst"),
    "shutil.{copy,copy2}": on("read", 0, "src") + on("write-tree", 1, "dst"),
    "shutil.copytree": on("read-tree", 0, "src") + on("write-tree", 1, "dst"),
    "shutil.move": on("write-tree", 0, "src") + on("write-tree", 1, "dst"),
    "shutil.rmtree": on("write-tree", 0, "path"),
    "shutil.unpack_archive": on("read", 0, "filename") + plain("fs.write"),
    "shutil.make_archive": on("read-tree", 2, "root_dir", ".") + plain("fs.write"),
    "logging.FileHandler logging.handlers.{Rotating,TimedRotating,Watched}FileHandler": on("write", 0, "filename"),
    "logging.basicConfig": on("write", None, "filename", "/dev/stderr"),
    "xml.etree.ElementTree.{ElementTree,parse}().write": on("write", 0, "file_or_filename"),
    "zipfile.ZipFile().write tarfile.{open,TarFile}().add": on("read-tree", 0),
    "tempfile.{mkstemp,mkdtemp,TemporaryDirectory} tempfile.{,Named,Spooled}TemporaryFile": plain("fs.write"),
    "{zipfile.ZipFile,tarfile.open,tarfile.TarFile}().{extract,extractall} os.{fchmod,fchown}": plain("fs.write"),
    "py_compile.compile compileall.compile_{dir,file} zipapp.create_archive": plain("fs.read", "fs.write"),
    "{shelve,dbm,dbm.dumb,dbm.gnu,dbm.ndbm}.open mailbox.{mbox,Maildir,MH}": plain("fs.read", "fs.write"),
}

_NETWORK = {
    "urllib.request.{urlopen,urlretrieve} urllib2.urlopen urllib.{urlopen,urlretrieve}": on("url", 0, "url"),
    "urllib.request.{build_opener,OpenerDirector,URLopener,FancyURLopener}().{open,retrieve}": on("url", 0, "fullurl"),
    "urllib.request.urlretrieve": on("write", 1, "filename"),
    "urllib.robotparser.RobotFileParser xmlrpc.client.{ServerProxy,Server}": on("url", 0, "uri"),
    "http.client.HTTP{,S}Connection ftplib.FTP{,_TLS} smtplib.{SMTP,SMTP_SSL,LMTP}": on("host", 0, "host"),
    "imaplib.IMAP4{,_SSL} poplib.POP3{,_SSL} telnetlib.Telnet nntplib.NNTP{,_SSL}": on("host", 0, "host"),
    "{ftplib.FTP,ftplib.FTP_TLS,smtplib.SMTP,smtplib.SMTP_SSL}().connect": on("host", 0, "host"),
    "socket.{getaddrinfo,gethostbyname,gethostbyname_ex,gethostbyaddr} asyncio.open_connection": on("host", 0, "host"),
    "socket.create_connection socket.socket().{connect,connect_ex} ssl.get_server_certificate": on(
        "host", 0, "address"
    ),
    "logging.handlers.{HTTP,Socket,Datagram,SMTP,SysLog}Handler multiprocessing.connection.Client": on("host", 0),
    "socket.socket().sendto": on("host", 1),
    "asyncio.get_event_loop().create_connection": on("host", 1, "host"),
    "asyncio.get_event_loop().{sock_connect,create_datagram_endpoint,create_unix_connection}": plain("net.egress"),
    "socket.socket() socket.socket().sendmsg asyncio.open_unix_connection": plain("net.egress"),
    "urllib.request.{build_opener,OpenerDirector}()": plain("net.egress"),
    "socket.{create_server,socket().bind} multiprocessing.connection.Listener": on("listen", 0, "address"),
    "http.server.{,Threading}HTTP{,S}Server socketserver.{,Threading,Forking}{TCP,UDP,UnixStream}Server": on(
        "listen", 0, "server_address"
    ),
    "wsgiref.simple_server.make_server xmlrpc.server.{Simple,Doc}XMLRPCServer": on("listen", 0, "host"),
    "asyncio.start_server asyncio.get_event_loop().create_server": on("listen", 1, "host"),
    "asyncio.start_unix_server http.server.test logging.config.listen": plain("net.listen"),
    "webbrowser.{,get().}{open,open_new,open_new_tab}": plain("browser.control"),
}

_PROCESSES = {
    "subprocess.{run,call,check_call,check_output,Popen}": on("command", 0, "args"),
    "os.{system,popen,popen2,popen3,popen4} subprocess.{getoutput,getstatusoutput} pty.spawn": on("command", 0, "cmd"),
    "asyncio.create_subprocess_shell commands.{getoutput,getstatusoutput}": on("command", 0, "cmd"),
    "asyncio.get_event_loop().subprocess_shell pydoc.{pipepager,tempfilepager}": on("command", 1, "cmd"),
    "os.exec{l,le,lp,lpe,v,ve,vp,vpe} os.posix_spawn{,p} asyncio.create_subprocess_exec": on("program", 0),
    "os.spawn{l,le,lp,lpe,v,ve,vp,vpe} asyncio.get_event_loop().subprocess_exec": on("program", 1),
    "os.{startfile,fork,forkpty} pty.fork _posixsubprocess.fork_exec _winapi.CreateProcess": plain("shell.exec"),
    "distutils.spawn.spawn pipes.Template imaplib.IMAP4_stream multiprocessing.util.spawnv_passfds": plain(
        "shell.exec"
    ),
    "multiprocessing.{,get_context().}{Process,Pool} multiprocessing.pool.Pool": plain("shell.exec"),
    "concurrent.futures.ProcessPoolExecutor": plain("shell.exec"),
    "venv.{create,EnvBuilder}": plain("shell.exec", "fs.write"),
    "os.getenv os.environ.{get,pop,setdefault,__getitem__,__contains__}": on("env", 0, "key"),
    "os.environ os.environ.{copy,items,keys,values,popitem,__iter__,__repr__,__str__,__or__,_data}": plain("env.read"),
    "os.path.expandvars": on("expand", 0, "path"),
    "os.set{,e,re,res}{uid,gid} os.{setgroups,initgroups,chroot,unshare,setns} socket.sethostname": plain(
        "system.admin"
    ),
    "time.clock_settime{,_ns} winreg.{SetValue,CreateKey,DeleteKey}{,Ex} winreg.DeleteValue": plain("system.admin"),
}

_CODE = {
    "builtins.{exec,eval} {cProfile,profile,pdb}.{run,runctx}": on("code", 0),
    "code.Interactive{Interpreter,Console}().{runsource,push}": on("code", 0),
    "code.{interact,InteractiveInterpreter,InteractiveConsole} runpy.run_path builtins.execfile": plain("code.eval"),
    "timeit.{timeit,repeat,Timer}": on("code", 0, "stmt"),
    "types.{FunctionType,LambdaType,CodeType} marshal.{load,loads} shelve.open": plain("code.eval"),
    "pickle.{load,loads,Unpickler,_load,_loads,_Unpickler} zipimport.zipimporter": plain("code.eval"),
    "importlib.util.spec_from_file_location importlib.machinery.{Source,Sourceless}FileLoader": plain("code.eval"),
    "imp.load_{source,compiled,module} site.{addsitedir,addpackage}": plain("code.eval"),
    "builtins.__import__ importlib.import_module pkgutil.resolve_name pydoc.locate": on("import", 0, "name"),
    "runpy.run_module": on("import", 0, "mod_name"),
    "importlib.util.find_spec().loader.{exec_module,load_module} ensurepip.bootstrap": plain("code.load"),
    "importlib.metadata.EntryPoint().load": plain("code.load"),
    "ctypes.{CDLL,PyDLL,WinDLL,OleDLL,LibraryLoader,memmove,memset} _ctypes.{dlopen,LoadLibrary}": plain("code.native"),
    "ctypes.{cdll,pydll,windll,oledll,pythonapi}{,.*} ctypes.{C,WIN,PY}FUNCTYPE()": plain("code.native"),
    "importlib.machinery.ExtensionFileLoader imp.load_dynamic sqlite3.connect().load_extension": plain("code.native"),
    "sqlite3.{connect,Connection}": on("database", 0, "database"),
    "tkinter.Tk().{clipboard_get,selection_get}": plain("clipboard.read"),
    "tkinter.Tk().{clipboard_append,clipboard_clear}": plain("clipboard.write"),
}

RULES = table(_FILES) | table(_NETWORK) | table(_PROCESSES) | table(_CODE)

ONLY_WHEN_CALLED = frozenset(names("types.{FunctionType,LambdaType,CodeType} sqlite3.Connection logging.basicConfig"))
"""Mostly named as types or for harmless uses, so a mention alone is no need."""

_SPELLINGS = {
    "os": "posix nt",
    "os.path": "posixpath ntpath",
    "os.environ": "os.environb",
    "os.getenv": "os.getenvb",
    "io": "_io _pyio",
    "socket": "_socket",
    "socket.socket": "socket.SocketType ssl.{,create_default_context().,SSLContext().}wrap_socket",
    "pickle": "_pickle cPickle dill cloudpickle",
    "sqlite3": "_sqlite3 sqlite3.dbapi2 aiosqlite",
    "builtins": "__builtin__",
    "builtins.open": "io.open",
    "builtins.__import__": "importlib.__import__",
    "http.client": "httplib",
    "urllib": "six.moves.urllib",
    "asyncio": "asyncio.{subprocess,streams}",
    "asyncio.get_event_loop": "asyncio.{get_running_loop,new_event_loop}",
    "xml.etree.ElementTree": "xml.etree.cElementTree",
    "pathlib.Path": "pathlib.{Posix,Windows,Pure,PurePosix,PureWindows}Path anyio.Path",
}
SPELLINGS = {other: name for name, others in _SPELLINGS.items() for other in names(others)}
"""Other names for the same thing."""

PATH_METHODS = frozenset(
    names("{read,write}_{text,bytes} iterdir glob rglob mkdir touch unlink rmdir chmod {symlink,hardlink}_to")
)
"""So particular to `pathlib` that they count on an object of unknown type."""

PATH_MOVES = frozenset(names("pathlib.Path().{rename,replace,copy,move}"))
"""Strings, dates and tables have these methods too, with other arguments."""

SENSITIVE_MODULES = ("os", "subprocess", "builtins", "socket", "shutil", "importlib", "ctypes", "pty", "pickle")
"""A computed attribute of one of these could be anything."""

RUNNERS = frozenset(
    names(
        "builtins.{map,filter,sorted,iter,min,max} threading.{Thread,Timer} _thread.start_new_thread atexit.register "
        "multiprocessing.Process asyncio.to_thread functools.reduce itertools.starmap operator.call "
        "concurrent.futures.{Thread,Process}PoolExecutor().{submit,map}"
    )
)
"""Callables that call the function they are given."""
